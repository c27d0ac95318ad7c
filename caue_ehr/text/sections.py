"""The sections of a clinical note, from its headings."""

from functools import cache

import numpy as np

from caue_ehr.text.phrases import Phrases
from caue_ehr.text.pieces import Ints, Pieces, latest
from caue_ehr.text.sentences import opens_heading

HEADINGS = {
    "chief_complaint": "chief complaint|cc|presenting complaint|reason for visit|reason for admission"
    "|reason for consultation|reason for referral|indication|indications",
    "present_illness": "history of present illness|history of the present illness|history of presenting complaint|hpi"
    "|present illness|interval history|subjective|clinical history|history",
    "past_history": "past medical history|medical history|pmh|pmhx|past history|personal history|problem list"
    "|past surgical history|surgical history|psh|past psychiatric history|oncologic history",
    "family_history": "family history|family medical history|family hx|fh|fhx",
    "social_history": "social history|social hx|sh|shx|habits|family and social history|social and family history",
    "allergies": "allergies|allergy|drug allergies|adverse reactions",
    "medications": "medications|meds|current medications|home medications|medications on admission"
    "|admission medications|outpatient medications|medications on transfer",
    "review_of_systems": "review of systems|ros|systems review",
    "examination": "physical exam|physical examination|exam|examination|objective|vital signs|vitals"
    "|admission physical exam|discharge physical exam|admission exam|discharge exam",
    "results": "pertinent results|results|labs|laboratory data|laboratory results|admission labs|discharge labs"
    "|imaging|studies|microbiology|pathology|findings",
    "procedures": "procedure|procedures|major surgical or invasive procedure|operation|operations|procedures performed",
    "hospital_course": "hospital course|brief hospital course|summary of hospital course|clinical course",
    "assessment": "assessment|assessment and plan|assessment/plan|assessment & plan|a/p|a&p|impression|plan"
    "|impression and plan|recommendations|conclusion|conclusions",
    "diagnoses": "diagnosis|diagnoses|discharge diagnosis|discharge diagnoses|final diagnosis|final diagnoses"
    "|admission diagnosis|admitting diagnosis|principal diagnosis|primary diagnosis|secondary diagnosis"
    "|secondary diagnoses|preoperative diagnosis|postoperative diagnosis",
    "discharge_medications": "discharge medications|medications on discharge|medications at discharge",
    "discharge_condition": "discharge condition|condition on discharge|condition at discharge|discharge disposition"
    "|disposition|discharge status",
    "instructions": "discharge instructions|patient instructions|followup instructions|follow-up instructions"
    "|follow-up|follow up|followup",
}
SECTIONS = list(HEADINGS)
NO_SECTION = -1
RELATIVES = (
    "mother father mom dad parent parents brother brothers sister sisters sibling siblings son sons daughter daughters "
    "aunt aunts uncle uncles cousin cousins niece nephew grandmother grandfather grandparent grandparents"
)


@cache
def _headings() -> Phrases:
    return Phrases(HEADINGS)


def section_ids(pieces: Pieces, sentences: Ints, positions: Ints) -> Ints:
    """For the pieces at these positions, the index into SECTIONS of the last heading before them."""
    opened = np.full(len(pieces) + 1, NO_SECTION - 1)
    opened[pieces.first_pieces] = NO_SECTION
    # Any heading ends a family history, known or not. Otherwise the patient's own problems would go to relatives.
    paragraphs = np.flatnonzero((pieces.breaks_before > 1) & ~pieces.among(f"{RELATIVES} maternal paternal"))
    unknown = paragraphs[opens_heading(pieces, paragraphs)]

    firsts, stops, labels = _headings().find(pieces)
    line_start = np.append(pieces.breaks_before > 0, True)
    colon = np.append(pieces.marks(":"), False)[stops]
    heading = (np.isin(firsts, sentences) & colon) | (line_start[firsts] & line_start[stops])
    opened[firsts[heading]] = labels[heading]

    current = opened[latest(np.flatnonzero(opened >= NO_SECTION), unknown)]
    opened[unknown[(current == SECTIONS.index("family_history")) & (opened[unknown] < NO_SECTION)]] = NO_SECTION
    return opened[latest(np.flatnonzero(opened >= NO_SECTION), positions)]
