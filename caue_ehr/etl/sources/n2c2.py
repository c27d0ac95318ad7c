"""n2c2 2018, track 1: one XML file for each patient, with a few notes and the trial criteria that they meet."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import partial
from typing import BinaryIO
from xml.etree.ElementTree import Element

import pyarrow as pa
from defusedxml import DefusedXmlException, ElementTree

from caue_ehr.config.build import NotesConfig
from caue_ehr.errors import CaueError
from caue_ehr.etl.labels import label_rows
from caue_ehr.etl.sources.source import PAPER_MIN_TOKENS, Request, Source
from caue_ehr.ingest.engine import Streams
from caue_ehr.ingest.site_notes import file_id, read_document
from caue_ehr.ingest.source_rows import LABEL_ROWS, NOTE_ROWS, note_rows
from caue_ehr.ingest.table_reader import reading
from caue_ehr.ingest.values import TIME

MAX_XML_DEPTH = 20
MAX_XML_ELEMENTS = 10_000
CRITERIA = (
    "ABDOMINAL",
    "ADVANCED-CAD",
    "ALCOHOL-ABUSE",
    "ASP-FOR-MI",
    "CREATININE",
    "DIETSUPP-2MOS",
    "DRUG-ABUSE",
    "HBA1C",
    "MAJOR-DIABETES",
    "MI-6MOS",
)
UNRELIABLE_CRITERIA = ("ENGLISH", "KETO-1YR", "MAKES-DECISIONS")  # The paper drops them: annotators disagreed.

RECORD_START = re.compile(r"^(?=[ \t]*Record date:)", re.MULTILINE | re.IGNORECASE)
RULE = re.compile(r"^[ \t]*\*{20,}[ \t]*$", re.MULTILINE)
RECORD_DATE = re.compile(r"Record date:[ \t]*(\d{4}-\d\d-\d\d)", re.IGNORECASE)
AGE = re.compile(
    r"\b(\d\d)[ -]{0,2}(?:(?:years?|yrs?\.?)[ -]{0,2}old|y\.?/?o\.?)(?:\b|(?=[mf]\b))|\bage:[ \t]{0,9}(\d\d)\b",
    re.IGNORECASE,
)
SEX_WORDS = {
    "F": re.compile(r"\b(?:she|her|female|woman|lady|mrs)\b", re.IGNORECASE),
    "M": re.compile(r"\b(?:he|his|him|male|man|gentleman)\b", re.IGNORECASE),
}


@dataclass(frozen=True)
class Chart:
    text: str
    all_met: list[str]

    @property
    def met(self) -> list[str]:
        return [name for name in self.all_met if name not in UNRELIABLE_CRITERIA]


def read_n2c2(request: Request) -> Source:
    files = [file for file in request.files if file.suffix == ".xml"]
    if not files:
        raise CaueError(f"{request.path}: holds no .xml file. Name the folder with n2c2's train and test folders.")
    return Source(
        notes=request.inputs.streams(files, partial(_notes, config=request.config.notes), NOTE_ROWS),
        labels=request.inputs.streams(files, _labels, LABEL_ROWS),
        min_tokens=PAPER_MIN_TOKENS,
    )


def _notes(streams: Streams, config: NotesConfig) -> Iterator[pa.Table]:
    for name, stream in streams:
        text = read_chart(stream, name).text
        records = split_records(text) or [""]
        key = pa.repeat(file_id(name), len(records))
        yield note_rows(
            config,
            key=key,
            subject_id=key,
            row=pa.array(range(len(records)), pa.int64()),
            time=pa.array(map(record_time, records), TIME),
            text=pa.array(records, pa.string()),
            age=pa.array(map(stated_age, records), pa.float64()),
            sex=pa.array([implied_sex(text)] * len(records), pa.string()),
        )


def _labels(streams: Streams) -> Iterator[pa.Table]:
    for name, stream in streams:
        met = pa.array(read_chart(stream, name).met, pa.string())
        yield label_rows(pa.repeat(file_id(name), len(met)), met, met)


def read_chart(stream: BinaryIO, source: str) -> Chart:
    with reading(source, "utf-8"):
        content = read_document(stream, source)
    parts = {element.tag.upper(): element for element in _parse(content, source)}
    if "TEXT" not in parts:
        raise CaueError(f"{source}: has no TEXT element, so it is not a file of n2c2 2018, track 1.")
    if len(parts["TEXT"]):
        raise CaueError(f"{source}: TEXT holds XML elements. Wrap the notes in CDATA.")
    met = []
    for tag in parts.get("TAGS", ()):
        answer = tag.get("met", "").strip().lower()
        if answer not in ("met", "not met"):
            raise CaueError(f'{source}: {tag.tag} has neither met="met" nor met="not met".')
        if answer == "met":
            met.append(tag.tag.upper())
    return Chart(parts["TEXT"].text or "", met)


def _parse(content: bytes, source: str) -> Element:
    """Parse an XML file within the limits. The file declares its own encoding."""
    depth = 0
    try:
        events = ElementTree.iterparse(io.BytesIO(content), ("start", "end"), forbid_dtd=True)
        for number, (event, element) in enumerate(events):
            depth += 1 if event == "start" else -1
            if depth > MAX_XML_DEPTH or number > 2 * MAX_XML_ELEMENTS:
                raise CaueError(
                    f"{source}: past the limits for XML: {MAX_XML_DEPTH} levels, {MAX_XML_ELEMENTS:,} elements."
                )
            root: Element = element
    except DefusedXmlException:
        raise CaueError(f"{source}: has a DOCTYPE or entities, which are not expanded. Remove them.") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise CaueError(f"{source}: not well-formed XML, or cut off: {error}.") from None
    return root


def split_records(text: str) -> list[str]:
    return [record.strip() for part in RULE.split(text) for record in RECORD_START.split(part) if record.strip()]


def record_time(record: str) -> datetime | None:
    with suppress(ValueError):
        if found := RECORD_DATE.match(record):
            return datetime.combine(date.fromisoformat(found[1]), time.max)
    return None


def stated_age(record: str) -> float | None:
    """The age that the notes state. A note's first age is nearly always the patient's."""
    found = AGE.search(record)
    return float(found[1] or found[2]) if found else None


def implied_sex(text: str) -> str | None:
    """The sex that the notes' wording implies. By majority, since notes also speak of relatives and doctors."""
    female, male = (len(words.findall(text)) for words in SEX_WORDS.values())
    return None if female == male else "F" if female > male else "M"
