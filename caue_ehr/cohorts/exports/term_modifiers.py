"""What NOTE_NLP says of a fact beside its concept: its status, its amount and its date."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.facts.fact_status import HAD, OVER, FactStatus, has_status
from caue_ehr.criteria.events import STATUSES
from caue_ehr.text.sections import SECTIONS

FLAGGED = {
    "negated": [FactStatus.DENIED, FactStatus.UNRELATED],
    "family": [FactStatus.RELATIVE],
    "hypothetical": [FactStatus.PLANNED],
    "uncertain": [FactStatus.UNCERTAIN],
    "allergy": [FactStatus.ALLERGY],
    "historical": [FactStatus.HISTORICAL, *OVER],
}
"""The statuses that set each flag."""


def term_columns(facts: pa.Table, mentions: pa.Table, concept_ids: pa.Array, values: pa.Array) -> dict[str, pa.Array]:
    """`mentions` has for each fact the flags of a mention with its status, or nulls. They may say more than that.

    What has resolved was had, so it is past and not negated.
    """
    statuses, sections = facts["status"].to_numpy(), facts["section"].to_numpy()
    flags = {
        flag: np.asarray(mentions[flag].fill_null(False)) | has_status(statuses, own) for flag, own in FLAGGED.items()
    }
    is_dose = pc.equal(facts["kind"], "dose")
    modifiers = {
        "negation": flags["negated"] & ~has_status(statuses, OVER),
        "subject": pc.if_else(flags["family"], "family", "patient"),
        "conditional": flags["hypothetical"],
        "uncertain": flags["uncertain"],
        "allergy": flags["allergy"],
        "section": pa.array([*SECTIONS, ""]).take(np.where(sections < 0, len(SECTIONS), sections)),
        "concept": concept_ids,
        "status": STATUSES.take(statuses),
        **_span("value", *(pc.if_else(is_dose, None, facts[side]) for side in ("low", "high"))),
        **_span("dose", *(pc.if_else(is_dose, facts[side], None) for side in ("low", "high"))),
        "exclusive": pc.if_else(facts["exclusive"], True, None),
        "unit": facts["unit"],
        "per_day": facts["per_day"],
        "as_needed": pc.if_else(facts["as_needed"], True, None),
        "days": facts["days"],
        **_span("date", facts["first_day"], facts["last_day"]),
        "value_as_concept_id": values,
    }
    pairs = (pc.binary_join_element_wise(name, pc.cast(own, pa.string()), "=") for name, own in modifiers.items())
    return {
        "term_exists": pc.if_else(has_status(statuses, HAD), "Y", "N"),
        "term_temporal": pc.if_else(flags["historical"], "past", "present"),
        "term_modifiers": pc.binary_join_element_wise(*pairs, ";", null_handling="skip"),
    }


def _span(name: str, low: pa.ChunkedArray, high: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    """One modifier for a number or a day, and one for each end of a range."""
    is_one = pc.equal(low, high).fill_null(False)
    return {
        name: pc.if_else(is_one, low, None),
        f"{name}_low": pc.if_else(is_one, None, low),
        f"{name}_high": pc.if_else(is_one, None, high),
    }
