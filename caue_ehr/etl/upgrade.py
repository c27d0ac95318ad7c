"""Read a corpus's own notes again by this release's rules."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import joblib
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from caue_ehr.concepts.annotate import NoteTables, annotate_again, metamap_again
from caue_ehr.concepts.tagger import TAGGER_FOLDER, Tagger
from caue_ehr.concepts.vocabularies.vocabulary import Concept, Vocabulary
from caue_ehr.corpus import schema
from caue_ehr.corpus.manifest import FEW_CONCEPTS, CorpusManifest
from caue_ehr.corpus.reader import Corpus, Shard
from caue_ehr.corpus.register import Register
from caue_ehr.etl.description import describe, write_concepts
from caue_ehr.etl.extension import link_files
from caue_ehr.etl.ledger import read_ledger
from caue_ehr.etl.shard import DAYS_PER_YEAR, BuiltShard
from caue_ehr.etl.stated_person import with_stated_person
from caue_ehr.etl.statistics import count_facts, count_named, count_notes, count_patients, sums_of, totals
from caue_ehr.ingest.selection import Row, Selection, group_by
from caue_ehr.storage.outputs import FolderOutput
from caue_ehr.storage.places import LocalPlace

SHARDS_WORTH_A_PROCESS = 8


def is_current(corpus: Corpus) -> bool:
    if corpus.manifest.facts is None:
        return False
    return corpus.manifest.concept_source == "metamap" or Tagger.load(corpus.folder / TAGGER_FOLDER).reads_as_saved


def upgrade_corpus(folder: Path) -> CorpusManifest:
    """Replace the corpus by one with the same patients and notes, and return its manifest."""
    with FolderOutput(LocalPlace.at(folder), CorpusManifest, overwrite=True).staged() as result:
        corpus, staging = Corpus(folder), result.local
        old, concepts = corpus.manifest, None
        tagger = _todays_tagger(corpus) if old.concept_source == "tagger" else None
        if tagger:
            tagger.save(staging / TAGGER_FOLDER)
        else:
            concepts = corpus.concepts
        Register.of(folder).write(result)
        link_files(corpus.folder, staging, ("ledger", "source"))

        shards, patients_of = corpus.shards_of(), group_by(corpus.patients.to_pylist(), "shard")
        about = replace(old, parts=None), concepts, staging
        tasks = (
            joblib.delayed(_upgrade_shard)(shard, patients_of[number], *about)
            for shard, number in zip(shards, sorted(patients_of), strict=True)
        )
        processes = min(joblib.cpu_count(), 1 + len(shards) // SHARDS_WORTH_A_PROCESS)
        counts = joblib.Parallel(processes, return_as="generator")(tasks)
        sums = sums_of(totals(tqdm(counts, "Reading", len(shards), unit="shard")))
        new = describe(sums, write_concepts(sums, tagger, staging), old.settings, tagger, old.source)
        return replace(
            old,
            format_version=new.format_version,
            fingerprint=new.fingerprint,
            vocabulary_versions=new.vocabulary_versions,
            statistics=new.statistics,
            facts=new.facts,
            notices=[own for own in old.notices if not own.startswith(FEW_CONCEPTS)] + new.notices,
        ).write(staging)


def _todays_tagger(corpus: Corpus) -> Tagger:
    """A site's own vocabulary stays. The built-in one is this release's, with the names that corrections added."""
    old, config = Tagger.load(corpus.folder / TAGGER_FOLDER), corpus.manifest.settings.concepts
    if config.vocabulary or config.model:
        return Tagger.of(old.vocabulary, old.corrections)
    tagger = Tagger.compile(replace(config, corrections=None))
    if not old.corrections:
        return tagger
    concepts = {own.concept_id: own for own in tagger.vocabulary}
    for own in old.corrections:
        if own.action != "cue" and own.meaning:
            if own.meaning not in concepts:
                (row,) = old.vocabulary.concepts.take(old.vocabulary.rows([own.meaning])).to_pylist()
                concepts[own.meaning] = Concept(**row)
            concepts[own.meaning].names.append(own.text)
    return Tagger.of(Vocabulary.of(concepts.values(), tagger.vocabulary.versions), old.corrections)


def _upgrade_shard(
    shard: Shard, patients: list[Row], old: CorpusManifest, concepts: pa.Table | None, staging: Path
) -> pa.Table:
    """Write the shard, and return its counts. `concepts` are MetaMap's."""
    number, stored = patients[0]["shard"], shard.read()
    if concepts is None:
        born = _births(patients, read_ledger(staging, number, "notes"), old)
        births = pa.array(map(born.get, stored.notes["patient_id"].to_pylist()), pa.timestamp("us"))
        tagger = Tagger.load(staging / TAGGER_FOLDER)
        read = annotate_again(stored.notes.append_column("birth", births), old.settings.text, tagger)
    else:
        read = metamap_again(stored, concepts)
    coded = shard.facts(rows=pc.field("source") != schema.NOTE_SOURCE) if old.facts else read.facts[:0]
    described, note_counts = with_stated_person(patients, read.facts), count_notes(*read)
    counts = [note_counts, count_patients(Selection(), described, {}), count_facts(coded)]
    counts += [] if concepts is None else [count_named(concepts)]
    tables = NoteTables(read.notes, read.mentions, pa.concat_tables([read.facts, coded]))
    built = BuiltShard(
        number, *tables, described, pa.concat_tables(counts), {"counts": note_counts} if old.ledger else {}
    )
    built.write(staging)
    return built.counts


def _births(patients: list[Row], ledger: pa.Table, old: CorpusManifest) -> Mapping[str, datetime | None]:
    """From the ledger. Without one, the ages that an earlier release took from OMOP or FHIR lead back to them."""
    if old.ledger:
        return dict(zip(ledger["key"].to_pylist(), ledger["birth"].to_pylist(), strict=True))
    if old.facts or old.source not in ("omop", "fhir"):
        return {}
    return {
        own["patient_id"]: now - timedelta(round(own["age"] * DAYS_PER_YEAR))
        for own in patients
        if own["age"] is not None and (now := own["index_time"] or own["last_note_time"])
    }
