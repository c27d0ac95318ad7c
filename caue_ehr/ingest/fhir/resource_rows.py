"""What is read of each type of resource, as one row of `RESOURCES`."""

import base64
import binascii
import re
from collections.abc import Callable
from datetime import datetime

import pyarrow as pa

from caue_ehr.errors import CaueError
from caue_ehr.ingest.engine import Row
from caue_ehr.ingest.fhir.attachments import ATTACHMENT, attachment
from caue_ehr.ingest.fhir.coded_resources import CODED_PART, CODED_READERS
from caue_ehr.ingest.fhir.datatypes import DAY, Json, Referrer, calendar_days, earliest, latest
from caue_ehr.ingest.source_rows import Dropped
from caue_ehr.ingest.values import SEXES, TIME

VERSION = pa.schema(
    [
        ("address", pa.string()),  # As in Patient/7
        ("kind", pa.string()),
        ("updated", TIME),
        ("version", pa.int64()),
        ("addition", pa.int64()),  # 0 for the first build's input
        ("stage", pa.int64()),
        ("file", pa.string()),
        ("row", pa.int64()),
        ("dropped", pa.string()),
    ]
)
RESOURCES = pa.schema(
    [
        *VERSION,
        ("subject_id", pa.string()),
        ("visit_id", pa.string()),
        ("time", TIME),  # When it was known, if the resource itself says so
        ("has_offset", pa.bool_()),
        ("start", TIME),  # Of the care that a note is about
        ("first_day", TIME),  # Of a visit, or of the days on which a patient may have died
        ("last_day", TIME),
        ("category", pa.string()),
        ("text", pa.string()),
        ("attachments", pa.list_(ATTACHMENT)),
        ("encoding", pa.string()),  # The setting, when it was read
        ("replaces", pa.list_(pa.string())),
        ("codings", pa.list_(pa.struct([(name, pa.string()) for name in ("system", "code", "name")]))),
        ("coded", pa.list_(CODED_PART)),
        ("birth", TIME),
        ("sex", pa.string()),
        ("died", pa.bool_()),
        ("links", pa.list_(pa.struct([("other", pa.string()), ("type", pa.string())]))),
    ]
)

NOTE_KINDS = ("DocumentReference", "DiagnosticReport")
IN_ERROR = "entered-in-error"
UNCONFIRMED = {"unconfirmed", "provisional", "differential"}
ONE_DAY_CLASSES = ("AMB", "VR", "HH")
ICD_SYSTEMS = {
    "icd10": r"icd-?10(?!-?pcs)|2\.16\.840\.1\.113883\.6\.(?:90|3)$",
    "icd9": r"icd-?9|2\.16\.840\.1\.113883\.6\.103$",
}


def statuses(resource: Json) -> set[str]:
    verification = resource.get("verificationStatus", {})
    written = [resource.get("status"), resource.get("docStatus"), verification.get("text")]
    written += [coding.get("code") for coding in verification.get("coding", [])]
    return {status.strip().lower().replace(" ", "-") for status in written if status}


def _document(resource: Json, referrer: Referrer) -> Row:
    context, kind = resource.get("context", {}), resource["resourceType"]
    files = [content.get("attachment", {}) for content in resource.get("content", [])]
    replaced = (own.get("target") for own in resource.get("relatesTo", []) if own.get("code") == "replaces")
    return {
        **_whose(resource, context.get("encounter", []), referrer),
        **_when([resource.get("date"), *(file.get("creation") for file in files)], context.get("period", {})),
        "category": _name(resource.get("type", {})),
        "attachments": [_attachment(file, referrer) for file in files],
        "replaces": [f"{kind}/{name}" for target in replaced if (name := referrer.id(target, kind))],
    }


def _report(resource: Json, referrer: Referrer) -> Row:
    return {
        **_whose(resource, [resource.get("encounter")], referrer),
        **_when([resource.get("issued"), resource.get("effectiveDateTime")], resource.get("effectivePeriod", {})),
        "category": _name(resource.get("code", {})),
        "attachments": [_attachment(file, referrer) for file in resource.get("presentedForm", [])],
        "text": resource.get("conclusion"),
    }


def _binary(resource: Json, referrer: Referrer) -> Row:
    return {"attachments": [_attachment(resource, referrer)]}


def _patient(resource: Json, referrer: Referrer) -> Row:
    born, death = resource.get("birthDate"), resource.get("deceasedDateTime")
    links = [
        {"other": referrer.id(own.get("other"), "Patient"), "type": own.get("type")} for own in resource.get("link", [])
    ]
    row = {
        "subject_id": referrer.address.partition("/")[2],
        # Of a year or month alone, the middle stands in.
        "birth": born and datetime.fromisoformat({4: f"{born}-07-01", 7: f"{born}-15"}.get(len(born), born[:DAY])),
        "sex": SEXES.get(resource.get("gender", "")),
        "died": True if death else resource.get("deceasedBoolean"),
        "links": [link for link in links if link["other"]],
    }
    if death:
        row["time"], (row["first_day"], row["last_day"]) = earliest(death), calendar_days(death)
    return row


def _encounter(resource: Json, referrer: Referrer) -> Row:
    period = resource.get("period", {})
    start, end = period.get("start"), period.get("end")
    if start and not end and resource.get("class", {}).get("code") in ONE_DAY_CLASSES:
        end = re.sub(r"T[\d:.]+", "T00:00:00", start)
    return {
        "subject_id": referrer.id(resource.get("subject"), "Patient"),
        "visit_id": referrer.address.partition("/")[2],
        **_when([end], {}),
        "first_day": start and calendar_days(start)[0],
        "last_day": end and calendar_days(end)[1],
    }


def _condition(resource: Json, referrer: Referrer) -> Row:
    """By all its ICD codes, or else by its first code."""
    codings = [
        {"system": _icd_system(own.get("system", "")), "code": own["code"], "name": own.get("display")}
        for own in resource.get("code", {}).get("coding", [])
        if own.get("code")
    ]
    row, verification = _whose(resource, [resource.get("encounter")], referrer), statuses(resource)
    if verification & {"refuted", *UNCONFIRMED}:
        row["dropped"] = (Dropped.REFUTED if "refuted" in verification else Dropped.UNCONFIRMED).value
    return row | {"codings": [coding for coding in codings if coding["system"]] or codings[:1]}


READERS: dict[str, Callable[[Json, Referrer], Row]] = {
    "DocumentReference": _document,
    "DiagnosticReport": _report,
    "Binary": _binary,
    "Patient": _patient,
    "Encounter": _encounter,
    "Condition": _condition,
}


def is_read(kind: str, referrer: Referrer) -> bool:
    return kind in READERS or (referrer.reads_coded and kind in CODED_READERS)


def resource_row(resource: Json, referrer: Referrer) -> Row:
    kind = resource["resourceType"]
    row = READERS.get(kind, _of_a_patient)(resource, referrer)
    return row | {"coded": CODED_READERS[kind](resource)} if referrer.reads_coded and kind in CODED_READERS else row


def _of_a_patient(resource: Json, referrer: Referrer) -> Row:
    """An Observation with a `focus` is about someone else, such as a fetus."""
    if resource.get("focus"):
        return {"dropped": Dropped.OTHER_SUBJECT.value}
    subject = {"subject": resource.get("subject") or resource.get("patient")}
    return _whose(subject, [resource.get("encounter"), resource.get("context")], referrer)


def _whose(resource: Json, visits: list[Json | None], referrer: Referrer) -> Row:
    kind, subject = referrer.target(resource.get("subject"), "Patient")
    if kind != "Patient":
        return {"dropped": Dropped.OTHER_SUBJECT.value}
    return {
        "subject_id": subject,
        "visit_id": next(filter(None, (referrer.id(own, "Encounter") for own in visits)), None),
    }


def _when(written: list[str | None], period: Json) -> Row:
    """The start of care never dates a note: it may have been written at any time after."""
    times = list(filter(None, written if any(written) else [period.get("end")]))
    time, has_offset = max(map(latest, times), default=(None, None))
    return {"time": time, "has_offset": has_offset, "start": period.get("start") and latest(period["start"])[0]}


def _name(concept: Json) -> str | None:
    names = (coding.get("display") or coding.get("code") for coding in concept.get("coding", []))
    name: str = concept.get("text") or next(names, None) or ""
    return name.replace("\xa0", " ").strip() or None


def _icd_system(system: str) -> str | None:
    return next((name for name, pattern in ICD_SYSTEMS.items() if re.search(pattern, system, re.IGNORECASE)), None)


def _attachment(file: Json, referrer: Referrer) -> Row:
    if file.get("data"):
        try:
            return attachment(file.get("contentType"), base64.b64decode("".join(file["data"].split()), validate=True))
        except binascii.Error:
            raise CaueError("its attachment is not base64") from None
    return {"type": file.get("contentType"), "link": file.get("url") and referrer.linked(file["url"])}
