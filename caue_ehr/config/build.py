"""Settings of `caue build`."""

from dataclasses import dataclass, field
from typing import Literal

from caue_ehr.config.base import CommandSettings, InputPath, Settings
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.config.text import TextConfig


@dataclass(frozen=True)
class ColumnsConfig(Settings):
    """What a table of notes calls each column. Unset, a column has its name here or its name in OMOP."""

    patient_id: str | None = None
    """The id that gets a vector."""
    subject_id: str | None = None
    """The person."""
    visit_id: str | None = None
    """The visit, for `notes.unit=visit`."""
    note_id: str | None = None
    """The note."""
    line: str | None = None
    """Numbers the rows of a note that is split over several."""
    text: str | None = None
    """The note's text."""
    category: str | None = None
    """The note's type."""
    time: str | None = None
    """When the note was written."""
    signed_time: str | None = None
    """When the note was signed or saved."""
    age: str | None = None
    """Age in years."""
    sex: str | None = None
    """F or M, in any usual spelling."""
    died: str | None = None
    """1 or 0, in any usual spelling."""


@dataclass(frozen=True)
class NotesConfig(Settings):
    unit: Literal["person", "visit"] | None = None
    """What gets a vector. Unset, each `patient_id` does, and in OMOP each person."""
    categories: tuple[str, ...] | None = None
    """Keep only these note types. Unset keeps all, but MIMIC keeps discharge summaries."""
    exclude_categories: tuple[str, ...] = ()
    """Drop these note types."""
    min_tokens: int | None = None
    """Drop shorter notes. Unset is the paper's 40 for MIMIC, n2c2 and the demo, and 0 for your own notes."""
    line_separator: str | None = None
    """Put between the rows of a split note, or `none` for nothing. Unset or empty, each note's rows decide."""
    columns: ColumnsConfig = field(default_factory=ColumnsConfig)

    def __post_init__(self) -> None:
        object.__setattr__(self, "line_separator", self.line_separator or None)
        self.require("min_tokens", (self.min_tokens or 0) >= 0, "0 or more")
        self.require("categories", self.categories != (), "null or at least one note type")


@dataclass(frozen=True)
class LabelsConfig(Settings):
    code_system: Literal["icd9", "icd10"] | None = None
    """The `--labels` file holds diagnosis codes of this system: map them to CCS."""
    prefix: int | None = None
    """Cut each code of the `--labels` file to this many characters, ignoring dots and case."""
    ccs_icd9_diagnoses: InputPath = None
    """AHRQ's `$dxref` file, in place of the built-in table."""
    ccs_icd10_diagnoses: InputPath = None
    """AHRQ's CCS for ICD-10-CM, in place of mapping through ICD-9."""
    ccs_icd9_procedures: InputPath = None
    """AHRQ's `$prref` file. Adds MIMIC's procedures as labels."""
    ccs_icd10_procedures: InputPath = None
    """AHRQ's CCS for ICD-10-PCS. Adds MIMIC-IV's ICD-10 procedures as labels."""

    def __post_init__(self) -> None:
        self.require("prefix", self.prefix is None or self.prefix > 0, "1 or more")
        self.require("prefix", not (self.prefix and self.code_system), "unset when code_system is set")


@dataclass(frozen=True)
class MimicConfig(Settings):
    cohort: Literal["admissions", "first_48_hours"] = "admissions"
    """Every admission with its summaries, or the mortality benchmark's ICU stays with their first 48 hours of notes."""
    min_age: int = 18
    """Drop younger patients."""


@dataclass(frozen=True)
class DemoConfig(Settings):
    patients: int = 1000
    """How many admissions, or for n2c2 and OMOP people, to generate."""
    format: Literal["mimic3", "mimic4", "n2c2", "omop"] = "mimic3"
    """The tables to write. OMOP has years of notes per person, with templates and copied text."""
    note_tokens: int = 600
    """About how long a discharge summary is. MIMIC-III's mean is about 1,450."""
    seed: int = 0
    """The same seed writes the same tables."""

    def __post_init__(self) -> None:
        self.require("patients", self.patients > 0, "1 or more")
        self.require("note_tokens", 100 <= self.note_tokens <= 100_000, "from 100 to 100000")


@dataclass(frozen=True)
class BuildConfig(CommandSettings):
    NAMES_THE_NOTES = True

    day_first: bool | None = None
    """Whether 01/02/2024 is in February. Unset, the other dates of its column must tell."""
    cohort_definition_id: int | None = None
    """Chooses one cohort of an OMOP COHORT table that is given as `--cohort`."""
    coded_tables: bool = False
    """Also read the source's diagnoses, procedures, drugs, allergies and results, as facts. No vector depends on it."""
    shard_megabytes: float = 16.0
    """The most text that one task holds, on average."""
    notes: NotesConfig = field(default_factory=NotesConfig)
    labels: LabelsConfig = field(default_factory=LabelsConfig)
    mimic: MimicConfig = field(default_factory=MimicConfig)
    demo: DemoConfig = field(default_factory=DemoConfig)
    text: TextConfig = field(default_factory=TextConfig)
    concepts: ConceptsConfig = field(default_factory=ConceptsConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("shard_megabytes", 0 < self.shard_megabytes <= 256, "above 0 and at most 256")
