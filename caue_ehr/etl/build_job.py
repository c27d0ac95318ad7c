"""Build a corpus from any source."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus.manifest import CorpusManifest, Ledger
from caue_ehr.corpus.reader import Corpus
from caue_ehr.corpus.register import Register
from caue_ehr.errors import CaueError
from caue_ehr.etl import pipeline
from caue_ehr.etl.addition import ShardAdder
from caue_ehr.etl.build_request import EXPORTS, READERS, Paths, check_request, reader_name
from caue_ehr.etl.demo.write import is_synthetic, write_demo
from caue_ehr.etl.description import describe, write_concepts
from caue_ehr.etl.extension import extensible, link_files, next_ledger, with_history
from caue_ehr.etl.hadoop import HadoopPlace, local_path
from caue_ehr.etl.labels import CodeTables, routed_labels, user_labels
from caue_ehr.etl.ledger import read_ledger
from caue_ehr.etl.metamap_records import metamap_records, routed
from caue_ehr.etl.removal import Ids, known_ids, removed_keys, with_earlier_ids, with_list
from caue_ehr.etl.session import share, shared, spark_session
from caue_ehr.etl.shard import ShardBuilder
from caue_ehr.etl.sources.database import Database
from caue_ehr.etl.sources.fhir_export import with_fhir_ledger
from caue_ehr.etl.sources.source import Request, Source
from caue_ehr.etl.spark_inputs import SparkInputs, spark_schema
from caue_ehr.etl.statistics import Sums
from caue_ehr.etl.writers import write_tables
from caue_ehr.ingest.archives import Unpacker
from caue_ehr.ingest.coded_tables import plain_layout, plain_rows
from caue_ehr.ingest.index_times import IndexTimes, read_cohort
from caue_ehr.ingest.source_rows import CODED_ROWS, NOTE_ROWS, WINDOW_ROWS, Dropped, in_order, no_note_left
from caue_ehr.storage.outputs import FolderOutput
from caue_ehr.storage.places import LocalPlace, Place
from caue_ehr.storage.scratch import scratch_folder

logger = logging.getLogger(__name__)

WITHDRAWING = (Dropped.ERROR.value, Dropped.CATEGORY.value)


def build_corpus(
    source: str,
    input: str | Path | None,
    output: str | Path,
    config: BuildConfig,
    *,
    labels: str | Path | None = None,
    coded: str | Path | None = None,
    cohort: str | Path | None = None,
    metamap: str | Path | None = None,
    overwrite: bool = False,
    add: bool = False,
    remove: str | Path | None = None,
    table: str | None = None,
    drivers: Sequence[Path] = (),
) -> CorpusManifest:
    """Write the corpus and return its manifest. Give a URI as a string, because `Path` drops its second slash.

    With `add`, the corpus at `output` gains the input's notes, if there is one, and loses the patients in `remove`.
    """
    paths = Paths(*(None if path is None else str(path) for path in (input, labels, cohort, metamap, remove, coded)))
    database = Database(paths.input, table or "") if paths.input and paths.input.startswith("jdbc:") else None
    check_request(source, paths, config, add, table, drivers)
    inputs = [*(local_path(path) or path for path in vars(paths).values() if path), *config.input_paths()]
    with ExitStack() as stack:

        def staged(target: Place) -> Place:
            return stack.enter_context(FolderOutput(target, CorpusManifest, overwrite or add, inputs).staged())

        scratch = stack.enter_context(scratch_folder())
        # A local output is locked before Spark starts. Any other can be reached only through Spark.
        folder = staged(LocalPlace.at(local)) if (local := local_path(str(output))) else None
        earlier = extensible(str(output), config) if add else None
        if earlier and earlier.manifest.settings.coded_tables != config.coded_tables:
            raise CaueError(f"{output}: an addition cannot change coded_tables. Build it again from all exports.")
        tagger = (
            Tagger.load(earlier.folder / "tagger")
            if earlier
            else None
            if metamap
            else Tagger.compile(config.concepts, config.encoding)
        )
        # Executors see the output's folder, but not the driver's scratch.
        unpacker = stack.enter_context(Unpacker(folder.local if isinstance(folder, LocalPlace) else scratch))
        logger.info("Starting Spark.")
        spark = stack.enter_context(spark_session([driver.absolute() for driver in drivers]))
        target = LocalPlace.at(local) if local else HadoopPlace(spark, str(output))
        folder = folder or staged(target)
        spark_inputs = SparkInputs(spark, unpacker)
        stack.callback(spark_inputs.release)
        build = Build(source, paths, config, tagger, spark_inputs, folder, target, scratch, database, earlier)
        manifest = build.run()
        unpacker.clear()
        return manifest.write(folder)


@dataclass
class Build:
    source: str
    paths: Paths
    config: BuildConfig
    tagger: Tagger | None
    inputs: SparkInputs
    staging: Place
    target: Place
    scratch: Path
    database: Database | None
    earlier: Corpus | None
    """The corpus that is added to."""
    dropped: Counter[str] = field(default_factory=Counter)
    notices: list[str] = field(default_factory=list)
    coded_rows: int = 0

    def run(self) -> CorpusManifest:
        """Write everything but the manifest, and return that."""
        config, earlier = self.config, self.earlier
        cohort = read_cohort(self._fetch(self.paths.cohort), config) if self.paths.cohort else None
        logger.info("Reading the notes.")
        request, source = self._read()
        source = with_fhir_ledger(source, request)
        self.notices += source.notices
        with pipeline.kept_on_disk(source.notes) as notes:
            survey = self._survey(notes)
            self.dropped += survey.dropped
            if not survey.rows and not earlier:
                raise no_note_left(request.path, self.dropped)
            # A note that is sent again as an error, or as one of another type, withdraws its earlier version.
            is_needed = F.col("dropped").isNull() | (
                F.lit(bool(earlier)) & F.col("dropped").isin(*WITHDRAWING) & F.col("key").isNotNull()
            )
            coded, coded_survey = self._coded(source, survey)
            if cohort and cohort.has_offsets is False and coded_survey.has_offsets:
                raise CaueError(
                    f"{cohort.source}: the coded rows have UTC offsets and the index times have none, so their order "
                    "is unclear. Give both an offset, or neither."
                )
            rows = self._rows(request, source, notes.where(is_needed), cohort, survey) | coded
            copies = cohort.index_times_per_patient(survey.per_person) if cohort else 1
            size = survey.text_bytes + coded_survey.rows * pipeline.CODED_ROW_BYTES
            ledger = Ledger(pipeline.shard_count(size * copies, config.shard_megabytes), survey.text_bytes)
            builder = self._builder(request, source, rows)
            logger.info("Annotating %s MB of text.", f"{survey.text_bytes / 1e6:,.1f}")
            if earlier:
                ledger = next_ledger(earlier, survey.text_bytes, config)
                link_files(earlier.folder, Path(str(self.staging)))
                builder = ShardAdder(**vars(builder), corpus=earlier.folder, addition=ledger.additions)
                rows |= {f"withdrawn_{name}": table for name, table in source.withdrawn.items()}
            if source.ledger and builder.keeps_ledger:
                source.ledger.write(Path(str(self.staging)), builder.removed)
            numbers = self.inputs.spark.range(ledger.shards, numPartitions=1).select(
                F.col("id").cast("int").alias("shard")
            )
            sums = write_tables(
                pipeline.gather(rows, ledger.shards, numbers if earlier else None), builder, str(self.staging)
            )

        self.dropped += sums["dropped"]
        self._check_matches(sums, request.path)
        concepts = write_concepts(sums, self.tagger, self.scratch)
        self._put(self.scratch / "concepts")
        manifest = replace(
            self._manifest(request, source, sums, concepts), ledger=ledger if builder.keeps_ledger else None
        )
        return with_history(manifest, earlier.manifest) if earlier else manifest

    def _read(self) -> tuple[Request, Source]:
        config, tables = self.config, CodeTables(self.config, self._fetch)
        if self.database:
            self.inputs.read[self.database.name] = {"files": 0, "bytes": 0}
            return Request(self.database.name, [], config, self.inputs, tables, self.earlier), Source(
                self.database.notes(self.inputs.spark, config)
            )
        if self.earlier and not self.paths.input:
            nothing = self.inputs.spark.createDataFrame(NOTE_ROWS.empty_table(), spark_schema(NOTE_ROWS))
            return Request(str(self.earlier.folder), [], config, self.inputs, tables, self.earlier), Source(nothing)
        path = self.paths.input or self._generate()
        request = Request(path, self.inputs.files(path), config, self.inputs, tables, self.earlier)
        return request, READERS[reader_name(self.source, config)](request)

    def _survey(self, notes: DataFrame) -> pipeline.Survey:
        """This is when the input is read."""
        try:
            return pipeline.survey(notes)
        except Py4JError as error:
            if self.database and "SQL" in str(error):
                raise self.database.failure(error) from None
            raise

    def _builder(self, request: Request, source: Source, rows: dict[str, DataFrame]) -> ShardBuilder:
        config = self.config
        min_tokens = source.min_tokens if config.notes.min_tokens is None else config.notes.min_tokens
        is_plain = reader_name(self.source, config) in EXPORTS and rows.keys() <= {"notes", "labels", "coded"}
        return ShardBuilder(
            config,
            request.path,
            min_tokens,
            self._share_tagger(),
            is_plain and isinstance(self.staging, LocalPlace),
            self._removed(source, rows),
        )

    def _removed(self, source: Source, rows: dict[str, DataFrame]) -> frozenset[str]:
        """The keys to leave out. The register goes on from that of the corpus that is added to or replaced."""
        register, keys = Register.of(self.target), frozenset[str]()
        if register.has_removals:
            logger.info("%s remembers people who were removed from it, and they stay out.", self.target)
        if self.paths.remove or register.has_removals:
            named = [rows[name] for name in ("notes", "patients", "windows") if name in rows]
            named += [source.ledger.identities()] if source.ledger else []
            known = known_ids(named, self.earlier and self.earlier.patients)
            # Without its person, a visit's id would be taken for a person's.
            are_people = all(ids.key == ids.person for ids in known)
            coded = known_ids([rows["coded"]] if "coded" in rows else [], None) + self._coded_before()
            known += [ids for ids in coded if ids.subject or are_people]
            if self.paths.remove:
                register = with_list(register, self._fetch(self.paths.remove), self.config.encoding, known)
            keys, register = removed_keys(register, known)
            register = with_earlier_ids(register, self.target)
        register.write(self.staging)
        return keys

    def _coded_before(self) -> list[Ids]:
        """The ledger also holds coded rows of people without a note, who are no patients."""
        if not (self.earlier and (ledger := self.earlier.manifest.ledger)):
            return []
        shards = (read_ledger(self.earlier.folder, number, "coded") for number in range(ledger.shards))
        pairs = (rows.group_by(["key", "subject_id"]).aggregate([]).to_pylist() for rows in shards)
        return [Ids(row["key"], row["subject_id"], row["key"]) for rows in pairs for row in rows]

    def _fetch(self, path: str) -> Path:
        return self.inputs.fetch(path, self.scratch)

    def _put(self, folder: Path) -> str:
        """Copy a folder of the driver's into the corpus, and return its path there."""
        (self.staging / folder.name).copy_from(folder)
        return str(self.staging / folder.name)

    def _generate(self) -> str:
        """Write the demo's tables and return their path.

        The demo's tables stay in the corpus, where executors can read them and users can look at them.
        """
        logger.info("Writing synthetic tables for %s patients.", f"{self.config.demo.patients:,}")
        write_demo(self.scratch / "source", self.config.demo)
        return self._put(self.scratch / "source")

    def _share_tagger(self) -> Callable[[], Tagger] | None:
        if self.tagger is None:
            return None
        self.tagger.save(self.scratch / "tagger")
        self._put(self.scratch / "tagger")
        name = share(self.inputs.spark, self.scratch / "tagger", f"tagger-{self.scratch.name}")
        return lambda: Tagger.load(shared(name))

    def _rows(
        self, request: Request, source: Source, notes: DataFrame, cohort: IndexTimes | None, survey: pipeline.Survey
    ) -> dict[str, DataFrame]:
        """Every kind of row that the shards need, each with the key of its notes."""
        windows, labels, records = source.windows, source.labels, None
        has_own_ids = False
        if cohort:
            padded = notes.select("key").where(F.col("key").startswith("0")).distinct().toArrow()["key"]
            cohort.refuse_lost_zeros(survey.per_person, padded.cast(pa.string()))
            table = cohort.windows(survey.per_person, survey.has_offsets)
            windows = self.inputs.spark.createDataFrame(table, spark_schema(WINDOW_ROWS))
            self.dropped += cohort.dropped
            self.notices += cohort.notices
            has_own_ids = not table["key"].equals(table["source_id"])
        if self.paths.labels:
            unit = None if has_own_ids else self._unit(source, survey)
            labels = user_labels(self.inputs, self.paths.labels, self.config, request.code_tables, unit)
        if has_own_ids and labels is not None and windows is not None:
            labels = routed_labels(labels, windows)
        if self.paths.metamap:
            files = self.inputs.files(self.paths.metamap)
            records = routed(metamap_records(self.inputs, files, self.config.encoding), notes, windows)
        rows = {"notes": notes, "patients": source.patients, "windows": windows, "labels": labels, "metamap": records}
        return {name: table for name, table in rows.items() if table is not None}

    def _unit(self, source: Source, survey: pipeline.Survey) -> str | None:
        """Whether the notes' key is a person or a visit, if that is known."""
        return "visit" if source.patients is not None else "person" if survey.per_person else self.config.notes.unit

    def _coded(self, source: Source, survey: pipeline.Survey) -> tuple[dict[str, DataFrame], pipeline.CodedSurvey]:
        """The source's coded rows and the user's. Dropped ones are counted here, and go on only to withdraw others."""
        parts = [] if source.coded is None else [source.coded]
        if path := self.paths.coded:
            config, unit, files = self.config, self._unit(source, survey), self.inputs.files(path)
            if not files:
                raise CaueError(f"{path}: holds no files.")
            convert = partial(plain_rows, config=config, unit=unit)
            parts.append(self.inputs.table(files, plain_layout(config, unit), convert, CODED_ROWS))
        if not parts:
            if self.config.coded_tables and not self.earlier:
                self.notices.append("coded_tables is set, but the input has no such table.")
            return {}, pipeline.CodedSurvey()
        logger.info("Reading the coded rows.")
        rows = self.inputs.kept(reduce(DataFrame.union, parts))
        found = pipeline.survey_coded(rows)
        self.dropped += found.dropped
        self.coded_rows = found.rows
        withdraws = F.lit(bool(self.earlier)) & F.col("key").isNotNull() & F.col("row_id").isNotNull()
        rows = rows.where(F.col("dropped").isNull() | withdraws)
        return {
            "coded": rows if source.coded_withdrawals is None else rows.unionByName(source.coded_withdrawals)
        }, found

    def _check_matches(self, sums: Sums, path: str) -> None:
        def counted(*reasons: Dropped) -> str:
            return "; ".join(f"{reason}: {self.dropped[reason]:,}" for reason in reasons if self.dropped[reason])

        if not sums["total"]["patients"]:
            raise no_note_left(path, self.dropped)
        if (self.paths.labels or self.dropped[Dropped.UNMATCHED_LABEL]) and not sums["total"]["labelled"]:
            why = counted(Dropped.NO_CODE, Dropped.UNMAPPED, Dropped.UNMATCHED_LABEL) or "it has no rows"
            advice = " Its rows must be a patient's id, then a label." if self.paths.labels else ""
            raise CaueError(f"{self.paths.labels or path}: labels no patient ({why}).{advice}")
        matching = self.coded_rows - self.dropped[Dropped.CODED_NO_PATIENT] - self.dropped[Dropped.CODED_REPEATED]
        if self.paths.coded and not self.earlier and matching <= 0:
            why = counted(*(reason for reason in Dropped if reason.name.startswith("CODED"))) or "it has no rows"
            raise CaueError(f"{self.paths.coded}: no row is of a patient ({why}). Its ids must be the notes'.")
        if self.paths.metamap and not sums["concept"]:
            why = counted(Dropped.METAMAP_NO_NOTE, Dropped.METAMAP_MISPLACED, Dropped.METAMAP_FILTERED)
            raise CaueError(
                f"{self.paths.metamap}: no mention joins a note ({why or 'it holds no MMI record'}). "
                "Run MetaMap with -N on the files of `caue concepts export`, and build with the same settings again."
            )

    def _manifest(self, request: Request, source: Source, sums: Sums, concepts: pa.Table) -> CorpusManifest:
        names, found = (
            source.label_names | request.code_tables.names,
            describe(sums, concepts, self.config, self.tagger, self.source),
        )
        return replace(
            found,
            synthetic=is_synthetic(request.files),
            inputs={path.replace(f"{self.staging}/", ""): facts for path, facts in self.inputs.read.items()},
            dropped=in_order(self.dropped),
            notices=self.notices + found.notices,
            label_names={label: names[label] for label in sorted(sums["label"]) if label in names},
        )
