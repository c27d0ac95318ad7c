"""Write the demo's tables in any of its formats, marked as synthetic."""

from collections.abc import Iterable
from pathlib import Path

from caue_ehr.config.build import DemoConfig
from caue_ehr.etl.demo.mimic3_files import write_mimic3
from caue_ehr.etl.demo.mimic4_files import write_mimic4
from caue_ehr.etl.demo.n2c2_files import write_n2c2
from caue_ehr.etl.demo.omop_files import write_omop
from caue_ehr.ingest.input_files import File

MARKER = "SYNTHETIC"
WRITERS = {"mimic3": write_mimic3, "mimic4": write_mimic4, "n2c2": write_n2c2, "omop": write_omop}


def write_demo(folder: Path, config: DemoConfig) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).write_text("caue-ehr generated these tables. They describe no real person.\n", encoding="utf-8")
    WRITERS[config.format](folder, config)


def is_synthetic(files: Iterable[File]) -> bool:
    """Whether these files are the demo's. A corpus built from the demo's folder says so, whichever source read it."""
    return any(file.path.endswith(f"/{MARKER}") for file in files)
