"""Which sources a build can be asked for, and which requests are refused before Spark starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from caue_ehr.config.build import BuildConfig, ColumnsConfig
from caue_ehr.errors import CaueError
from caue_ehr.etl.hadoop import local_path
from caue_ehr.etl.sources.exports import read_notes, read_omop
from caue_ehr.etl.sources.fhir_export import read_fhir
from caue_ehr.etl.sources.mimic import read_mimic3, read_mimic4
from caue_ehr.etl.sources.n2c2 import read_n2c2
from caue_ehr.etl.sources.source import Request, Source
from caue_ehr.ingest.input_files import local_files

EXPORTS = ("notes", "omop", "fhir")
"""The sources that are nothing but notes, and so can be added to."""
READERS: dict[str, Callable[[Request], Source]] = {
    "mimic3": read_mimic3,
    "mimic4": read_mimic4,
    "n2c2": read_n2c2,
    "omop": read_omop,
    "notes": read_notes,
    "fhir": read_fhir,
}


@dataclass(frozen=True)
class Paths:
    input: str | None
    labels: str | None
    cohort: str | None
    metamap: str | None
    remove: str | None
    coded: str | None


def reader_name(source: str, config: BuildConfig) -> str:
    return config.demo.format if source == "demo" else source


def check_request(
    source: str, paths: Paths, config: BuildConfig, add: bool, table: str | None, drivers: Sequence[Path]
) -> None:
    reader = reader_name(source, config)
    is_export, is_database = reader in EXPORTS, (paths.input or "").startswith("jdbc:")
    refusals = {
        f'Unknown source "{source}". The sources are demo, {", ".join(READERS)}.': reader not in READERS,
        f"--source {source} needs --input.": source != "demo"
        and not paths.input
        and not (add and (paths.remove or paths.coded)),
        f"--add takes notes from --source {', '.join(EXPORTS)}, without --cohort or --metamap.": add
        and (source not in EXPORTS or paths.cohort or paths.metamap),
        "--labels needs --input.": add and paths.labels and not paths.input,
        "A database needs --source notes and --table.": is_database and not (source == "notes" and table),
        "--table and --driver are for an --input that starts with jdbc:.": not is_database and (table or drivers),
        "--input needs a --source other than demo, such as --source notes.": source == "demo" and paths.input,
        "notes.unit and notes.columns are for --source notes, omop and fhir.": not is_export
        and (config.notes.unit or config.notes.columns != ColumnsConfig()),
        "mimic.cohort is for MIMIC. For other sources, pass index times with --cohort.": config.mimic.cohort
        != "admissions"
        and not reader.startswith("mimic"),
        "--cohort and mimic.cohort both set index times. Keep one.": paths.cohort
        and config.mimic.cohort != "admissions",
        "concepts.corrections is for the built-in tagger, not for --metamap.": paths.metamap
        and config.concepts.corrections,
        "Coded rows need the built-in tagger, not --metamap.": paths.metamap and (paths.coded or config.coded_tables),
        "coded_tables is for MIMIC, OMOP and FHIR. Give a table of your own with --coded.": config.coded_tables
        and not add
        and reader in ("notes", "n2c2"),
        "labels.code_system and labels.prefix are for a --labels file.": not paths.labels
        and (config.labels.code_system or config.labels.prefix),
    }
    if problem := next((message for message, applies in refusals.items() if applies), None):
        raise CaueError(problem)
    for path in filter(None, (*vars(paths).values(), *map(str, drivers))):
        if local := local_path(path):
            local_files(local)
