"""What a resource says of a diagnosis, a procedure, a drug, an allergy or a result, in the fields of `CODED_ROWS`."""

import re
from collections.abc import Callable
from datetime import timedelta

import pyarrow as pa

from caue_ehr.ingest.coded_tables import STATUSES, VOID
from caue_ehr.ingest.engine import Row
from caue_ehr.ingest.fhir.datatypes import Json, calendar_days, earliest, latest
from caue_ehr.ingest.source_rows import CODED_ROWS

CODED_PART = pa.struct(list(CODED_ROWS)[CODED_ROWS.get_field_index("kind") : -1])
DAYS_IN = {"s": 1 / 86400, "min": 1 / 1440, "h": 1 / 24, "d": 1, "wk": 7, "mo": 30, "a": 365}


def _condition(resource: Json) -> list[Row]:
    """Its onset is not when it was known."""
    status, (_, end) = _status(resource), _span(resource, "abatement")
    row = _named(resource.get("code")) | _known(resource.get("recordedDate")) | _days(*_span(resource, "onset"))
    ended = end and latest(end)[0]
    if status in ("present", "historical") and any(name.startswith("abatement") for name in resource):
        status = "resolved"
    is_later = ended and row["time"] and ended > row["time"]
    return [row | {"kind": "diagnosis", "status": status, "ended": ended if is_later else None}]


def _procedure(resource: Json) -> list[Row]:
    """One that was stopped was not done as it is named."""
    status, (start, end) = _status(resource), _span(resource, "performed")
    row = _named(resource.get("code")) | _known(end) | _days(start, end)
    return [row | {"kind": "procedure", "status": "uncertain" if status == "stopped" else status}]


def _allergy(resource: Json) -> list[Row]:
    row = _named(resource.get("code")) | _known(resource.get("recordedDate")) | _days(*_span(resource, "onset"))
    return [row | {"kind": "allergy", "status": _status(resource)}]


def _medication(resource: Json) -> list[Row]:
    """A MedicationRequest or a MedicationStatement. Of several dosages, as in a taper, none is the dose."""
    dosages = resource.get("dosageInstruction") or resource.get("dosage") or []
    dosage = dosages[0] if len(dosages) == 1 else {}
    repeat, dose = dosage.get("timing", {}).get("repeat", {}), (dosage.get("doseAndRate") or [{}])[0]
    period = resource.get("effectivePeriod") or repeat.get("boundsPeriod", {})
    written = resource.get("authoredOn") or resource.get("dateAsserted")
    start, end = (
        period.get("start") or resource.get("effectiveDateTime") or resource.get("authoredOn"),
        period.get("end"),
    )
    status = VOID if resource.get("doNotPerform") else _status(resource)
    status = "stopped" if (status, resource.get("status")) == ("present", "completed") else status
    length = repeat.get("boundsDuration", {})
    days = length.get("value", 0) * DAYS_IN.get(length.get("code"), 0) or None
    apart = repeat.get("period", 0) * DAYS_IN.get(repeat.get("periodUnit"), 0)
    row = _named(_product(resource)) | _known(written) | _days(start, start) | _quantity(dose.get("doseQuantity", {}))
    return [
        row
        | {
            "kind": "drug",
            "status": status,
            "ended": latest(end)[0] if end and status == "stopped" else None,
            "per_day": repeat.get("frequency", 1) / apart if apart else None,
            "route": _named(dosage.get("route"))["name"],
            "as_needed": bool(dosage.get("asNeededBoolean") or dosage.get("asNeededCodeableConcept")),
            "days": round((latest(end)[0] - earliest(start)) / timedelta(1), 4) if start and end else days,
        }
    ]


def _observation(resource: Json) -> list[Row]:
    """A row for its own value, and one for each component, such as the two of a blood pressure."""
    start, end = _span(resource, "effective")
    row = _known(resource.get("issued"), end) | _days(start, end)
    row |= {"kind": "result", "status": _status(resource), "specimen": resource.get("specimen", {}).get("display")}
    parts = resource.get("component", [])
    parts = [resource, *parts] if not parts or any(name.startswith("value") for name in resource) else parts
    return [
        row
        | _named(own.get("code"))
        | _quantity(own.get("valueQuantity") or {"value": own.get("valueInteger", own.get("valueString"))})
        for own in parts
    ]


CODED_READERS: dict[str, Callable[[Json], list[Row]]] = {
    "Condition": _condition,
    "Procedure": _procedure,
    "AllergyIntolerance": _allergy,
    "MedicationRequest": _medication,
    "MedicationStatement": _medication,
    "Observation": _observation,
}


def _status(resource: Json) -> str:
    written = [resource.get("status"), resource.get("intent")]
    for concept in (resource.get("verificationStatus", {}), resource.get("clinicalStatus", {})):
        written += [concept.get("text"), *(coding.get("code") for coding in concept.get("coding", []))]
    words = {own.strip().lower().replace(" ", "-") for own in written if own}
    return next((status for word, status in STATUSES.items() if word in words), "present")


def _product(resource: Json) -> Json:
    reference = resource.get("medicationReference", {})
    contained = {f"#{own.get('id')}": own.get("code") for own in resource.get("contained", [])}
    product: Json | None = resource.get("medicationCodeableConcept") or contained.get(reference.get("reference"))
    return product or {"text": reference.get("display")}


def _named(concept: Json | None) -> Row:
    """By ICD, which the vocabulary knows, or LOINC, whose name has the specimen, or else the first code."""
    codings = (concept or {}).get("coding") or [{}]
    coding = min(codings, key=lambda own: not re.search("icd|loinc", own.get("system", ""), re.IGNORECASE))
    name = coding.get("display") or (concept or {}).get("text")
    return {"system": coding.get("system"), "code": coding.get("code"), "name": name}


def _quantity(quantity: Json) -> Row:
    value, is_ucum = quantity.get("value"), "unitsofmeasure" in quantity.get("system", "")
    unit = (is_ucum and quantity.get("code")) or quantity.get("unit")
    return {"value": None if value is None else f"{quantity.get('comparator', '')}{value}", "unit": unit}


def _span(resource: Json, field: str) -> tuple[str | None, str | None]:
    moment, period = (
        resource.get(f"{field}DateTime") or resource.get(f"{field}Instant"),
        resource.get(f"{field}Period", {}),
    )
    return moment or period.get("start"), moment or period.get("end")


def _known(*written: str | None) -> Row:
    time, has_offset = max(map(latest, filter(None, written)), default=(None, None))
    return {"time": time, "has_offset": has_offset}


def _days(start: str | None, end: str | None) -> Row:
    return {"first_day": start and calendar_days(start)[0].date(), "last_day": end and calendar_days(end)[1].date()}
