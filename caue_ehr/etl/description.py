"""What a corpus says of itself, from the sums of its shards: its concepts and its manifest."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from caue_ehr.concepts.facts.drug_lists import WITHOUT_NAMES
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.config.load import to_mapping
from caue_ehr.corpus import schema
from caue_ehr.corpus.manifest import CorpusManifest
from caue_ehr.etl.statistics import DIGEST_BYTES, Sums, fact_counts, named_concepts, statistics
from caue_ehr.ingest.markup import Converted
from caue_ehr.ingest.source_rows import in_order
from caue_ehr.storage.fingerprints import fingerprint

CODES_NAMED = 20


def write_concepts(sums: Sums, tagger: Tagger | None, folder: Path) -> pa.Table:
    found = sorted(sums["concept"] + sums["fact"])
    nameless = [
        {"concept_id": own, "name": WITHOUT_NAMES[own], "types": [], "parents": []}
        for own in found
        if own in WITHOUT_NAMES
    ]
    parts = [named_concepts(sums), pa.Table.from_pylist(nameless, schema.CONCEPTS)]
    parts += [tagger.vocabulary.table(found).cast(schema.CONCEPTS)] if tagger else []
    concepts = pa.concat_tables(parts).sort_by("concept_id")
    (folder / "concepts").mkdir()
    pq.write_table(concepts, folder / "concepts" / "part-0.parquet", write_page_checksum=True)
    return concepts


def describe(sums: Sums, concepts: pa.Table, config: BuildConfig, tagger: Tagger | None, source: str) -> CorpusManifest:
    total, figures, notices = sums["total"], statistics(sums, concepts), []
    if unknown := total["patients_without_subject"]:
        notices.append(
            f"{unknown:,} patients have no subject_id, so each is treated as a different person. "
            "If one person can be several patients, add that column."
        )
    if shared := total["shared_note_ids"]:
        notices.append(
            f"{shared:,} notes share their note_id with another, and were kept apart. "
            "If they are parts of one note, set notes.columns.line."
        )
    if codes := [
        f"{code} ({rows:,})" for code, rows in sorted(sums["unmapped"].items(), key=lambda own: (-own[1], own[0]))
    ]:
        notices.append(
            f"Warning: these codes have no CCS category, and so give no label: {', '.join(codes[:CODES_NAMED])}"
            f"{f' and {len(codes) - CODES_NAMED:,} more' * (len(codes) > CODES_NAMED)}."
        )
    digest = total["digest"] % 2 ** (8 * DIGEST_BYTES)
    read = [sums["concept"], sums["fact"], total["fact_days"]]
    return CorpusManifest(
        fingerprint=fingerprint([digest, to_mapping(config.text), tagger and tagger.fingerprint, *read]),
        source=source,
        synthetic=False,
        settings=config,
        concept_source="tagger" if tagger else "metamap",
        vocabulary_versions=tagger.vocabulary.versions if tagger else {},
        statistics=figures,
        facts=fact_counts(sums),
        dropped=in_order(sums["dropped"]),
        converted={kind.value: sums["converted"][kind] for kind in Converted if sums["converted"][kind]},
        notices=notices + figures.warnings(),
        has_discharge_summaries=total["discharge_summaries"] > 0,
    )
