"""Model-labelled texts. A mention stands in braces with its flags: "No {fever:negated}"."""

import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caue_ehr.concepts.annotate import annotate
from caue_ehr.concepts.mention import FLAGS, flags_of
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.concepts.status.status_labels import LABELS, Labelled
from caue_ehr.config.text import TextConfig
from caue_ehr.corpus import schema
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Pieces
from caue_ehr.text.sentences import sentence_starts

MARKED = re.compile(r"\{([^:}]+):?([^}]*)\}")
KINDS = {
    "negation after a heading": [
        "Extremities: No {edema:negated}.",
        "{Asthma}: denies {wheezing:negated}.",
        "HEENT: no {icterus:negated} Neck: {goiter}",
        "gen: no {distress:negated} skin: {rash}",
    ],
    "label and answer": [
        "{Edema:negated}: none noted\n{Cough}: yes",
        "{Fever:negated}: No {Cough}: Yes {Nausea:negated}: No",
        "{Tobacco:negated}: never\r\n{Alcohol}: two beers a night",
        "{Headache:negated} - denies",
        "PAST AND PRESENT {ALCOHOL USE:negated}:  None.",
        "{Chest Pain:negated}: No {Night Sweats}: Yes",
        "Skin: no {rash:negated} {Chest Pain}: mild",
        "{HIV:negated}: negative. {Colonoscopy}: negative.",
        "Any {seizures:negated}? None.",
        "Smoking: has never {smoked:negated}",
    ],
    "wordy denials": [
        "Has not noted any {fever:negated} or {chills:negated}.",
        "At no time was there a {CSF leak:negated}.",
        "The {leg pain:negated historical} is no longer present.",
    ],
    "a name within its cue": [
        "She does not {smoke:negated} and she does not {drink:negated}.",
        "We went over the potential {complications:hypothetical}.",
    ],
    "what a stop or a risk leaves alone": [
        "It rose despite stopping {warfarin:historical} and administering {vitamin K}.",
        "I told him to quit {smoking}.",
        "Options such as {brachytherapy:hypothetical} were discussed.",
        "Next month I would discontinue the {prednisone}.",
        "The risks of the {injection} include {infection:hypothetical}.",
        "She was observed for several minutes and had {nausea}.",
    ],
    "what is likely": [
        "{Pneumonia:uncertain} is likely",
        "{Pneumonia:uncertain} is possible given the {cough}.",
        "The {opacity} is likely {pneumonia:uncertain}.",
        "She may have an {adenoma:uncertain}.",
        "Her {pain} is most likely muscular.",
        "There is probable bilateral {pneumonia:uncertain}.",
        "There could be an increased risk of {incontinence:hypothetical}.",
    ],
    "boxes and signs": [
        "☐ {Gout:negated} ☒ {Asthma} ☐ {Anemia:negated}",
        "{Gout:negated} [ ]  {Asthma} [X]",
        "{Stroke:negated}: [ ] Yes [x] No\n{Asthma}: [x] Yes [ ] No",
        "{Gout:negated} ☐ Yes ☒ No\n{Asthma} [x] Yes [ ] No",
        "☐ Patient has had {gout:negated}\n☒ Patient has {asthma}",
        "1. [ ] She takes {warfarin:negated}\n2. [x] She takes {aspirin}",
        "{fever:negated} (-), {cough} (+)",
        "ROS: +{cough} -{fever:negated} -{chills:negated}",
        "Problems\n-{cough}\n- {fever}",
        "{HIV:negated} -ve",
    ],
    "lists": [
        "Negative for:\n1. {fever:negated}\n2. {rash:negated}\nHe has a {cough}.",
        "Denies:\n{fever:negated}\n{chills:negated}\n\n{Cough} for a week",
        "Findings:\n- no {fever:negated}\n- {cough}",
        "No {fever:negated}, severe {pain:negated} or {rash:negated}.",
        "No {rashes:negated}, {lesions:negated} were seen.",
        "Does not {consume alcohol:negated} or {smoke:negated}.",
        "Denies {n/v:negated}/{cp:negated}/{sob:negated}.",
        "{Nausea:negated}, {vomiting:negated} and {fever:negated} were absent.",
    ],
    "wrapped lines": [
        "She says that over the last few weeks she has not had any\n{Raynaud phenomenon:negated}.",
        "IN THE CLINIC TODAY THE PATIENT FIRMLY DENIES ALL {NAUSEA:negated}, SEVERE\n{COUGH:negated} OR RASH",
        "No {fever:negated}\r{Cough}",
    ],
    "the end of a denial": [
        "No {edema:negated}, mild {tenderness}.",
        "No {fever:negated}, {cough} is worse.",
        "No {distress:negated}, {alert} and {oriented}.",
        "No {bleeding:negated} on {warfarin}.",
        "No {pain:negated} after the {biopsy}, {nausea:negated} or {rash:negated}.",
        "{Gout} (not {pseudogout:negated}) and {asthma}.",
        "No {fever:negated} (but felt warm) or {chills:negated}.",
        "{Asthma} without {exacerbation:negated}, {gout}.",
        "No {fever:negated} and he has a {cough}.",
        "No {rash:negated}.Has {gout}.",
        "No {CT} evidence of {pneumonia:negated}.",
        "No {mass:negated} in the {umbilicus}.",
    ],
    "pseudo-negation": [
        "No improvement in her {asthma}.",
        "No change in the {effusion}.",
        "No {change in vision:negated}, {headache:negated} or {rash:negated}.",
        "Not only {gout} but {anemia}.",
        "Gram-negative rods and {sepsis}.",
        "The {rash} has only partly resolved.",
        "A 3-day history of {cough}.",
        "A 60-year-old {smoker}.",
        "The drill was used to make an {incision}.",
    ],
    "hedges": [
        "{Pneumonia:uncertain} versus {atelectasis:uncertain}.",
        "Possible {pneumonia:uncertain}, {gout}.",
        "{Appendicitis:uncertain} cannot be excluded.",
        "The differential includes {gout:uncertain}, {cellulitis:uncertain} and {fracture:uncertain}.",
        "No findings suggestive of {pneumonia:negated}.",
        "{Influenza:uncertain} swab was sent.",
    ],
    "relatives": [
        "Her maternal aunt had {breast cancer:family}.",
        "{Gout:family} in his father, and he has {asthma}.",
        "Mother states that the {fever} began today.",
        "Lives with her daughter and has {dementia}.",
        "A man with a family history of {gout:family historical} came in with {chest pain}.",
        "Mom has been giving {ibuprofen}.",
        "No family history of {stroke:negated family historical}.",
    ],
    "the past": [
        "H/o {stroke:historical}, now with {pneumonia}.",
        "{Appendectomy:historical} ten years ago.",
        "Former {smoker:historical}.",
        "History of {gout:historical} on {allopurinol}.",
        "The {pneumonia:negated historical} has resolved.",
    ],
    "risks, warnings and plans": [
        "The risks were discussed. These include {bleeding:hypothetical} and {stroke:hypothetical}. He has {gout}.",
        "Risks of surgery for his {hernia} include {infection:hypothetical}.",
        "Call the office for {fever:hypothetical} or {vomiting:hypothetical}.",
        "Return if:\n- {fever:hypothetical}\n- {rash:hypothetical}",
        "{DVT:hypothetical} prophylaxis with {heparin}.",
        "We will obtain an {MRI:hypothetical} for her {headache}.",
        "I suggested a {colonoscopy:hypothetical}.",
        "The film suggested a {pneumonia:uncertain} and she took {azithromycin}.",
        "{Ondansetron} as needed for {nausea:hypothetical}.",
    ],
    "drugs": [
        "She is not taking {aspirin:negated} or {warfarin:negated}.",
        "{Metformin:negated} was refused.",
        "We stopped {lisinopril:historical} and started {losartan}.",
        "Switched from {warfarin:historical} to {apixaban}.",
        "{Warfarin:historical} (held), {aspirin}",
        "Hold {aspirin:historical}, bed rest, clear liquids, {ondansetron}.",
        "No longer on {insulin:negated historical}.",
        "Will start {metformin:hypothetical}. Will continue {aspirin}.",
        "{Codeine:allergy} allergy. Takes {aspirin}.",
    ],
    "sections": [
        "Allergies: {penicillin:allergy} ({rash:allergy}) Medications: {aspirin}",
        "ALLERGIES:\n{Penicillin:allergy}: {hives:allergy}\n{Codeine:allergy}: {nausea:allergy}\n\nVaccines: {tdap}",
        "Drug allergies - {codeine:allergy}, tolerates {morphine}",
        "ALLERGIES: No known {drug allergies:negated}.",
        "ALLERGIES {Codeine:allergy}\nMEDICATIONS {Aspirin}",
        "## Family history\nMother: {gout:family}\n\nFather: {stroke:family}\n## Plan\nTreat {asthma}",
        "pmh: {gout:historical} fh: {stroke:family}",
        "FAMILY AND SOCIAL HISTORY: {Smokes} daily. Father had {gout:family}.",
        "Past Medical and Surgical History:\n1. {Asthma:historical}\n2. Ongoing {back pain}",
        "Discharge instructions: {fever:hypothetical} or {chills:hypothetical}. You were admitted for {pneumonia}.",
        "Assessment:\n{PE}: continue {heparin}.",
        "Seasonal history of {asthma:historical}: yes",
    ],
}


@pytest.mark.parametrize(
    "marked", [pytest.param(text, id=f"{kind} {n}") for kind in KINDS for n, text in enumerate(KINDS[kind])]
)
def test_each_mention_has_exactly_its_flags(tagger, marked):
    text = MARKED.sub(r"\1", marked)
    found = {mention.start: (mention.text, " ".join(flags_of(mention))) for mention in tagger.tag(text)}
    wanted = {len(MARKED.sub(r"\1", marked[: mark.start()])): mark.groups() for mark in MARKED.finditer(marked)}
    assert {start: found.get(start) for start in wanted} == wanted


def test_each_flag_keeps_the_span_of_its_nearest_cue_or_heading(tagger):
    text = "Ça va.\nFamily History: Denies any rash, no possible gout. Mother had a stroke years ago."
    cues = {m.text: {cue.flag: text[cue.start : cue.end] for cue in m.cues} for m in tagger.tag(text)}
    assert cues == {
        "rash": {"negated": "Denies any", "family": "Family History:"},
        "gout": {"negated": "no", "family": "Family History:"},
        "stroke": {"family": "Mother", "historical": "years ago"},
    }


PARTS = (
    "no|denies|fever|gout|aspirin|: |, |. |\n|\n\n|- |(|)|[ ] |(-)|?|mother|Allergies|FH|if|was stopped|resolved"
    "| and |sodium|low|120|Dr|These include|PE"
)
TEXTS = st.lists(st.sampled_from(PARTS.split("|")), max_size=12).map(" ".join)


@given(st.lists(TEXTS, min_size=2, max_size=3))
def test_a_note_is_read_alike_whatever_stands_beside_it_and_every_flag_has_a_cue(tagger, texts):
    rows = [{"note_index": index, "text": text} for index, text in enumerate(texts)]
    together = annotate(pa.Table.from_pylist(rows, schema.RAW_NOTES), TextConfig(), tagger).mentions.to_pylist()
    alone = [(index, m) for index, text in enumerate(texts) for m in tagger.tag(text)]
    names = "note_index", "start", "concept_id", "section", "cues", "confidence"
    assert [tuple(m[name] for name in names) for m in together] == [
        (index, m.start, m.concept_id, m.section, list(map(vars, m.cues)), m.confidence) for index, m in alone
    ]
    for mention in together:
        assert [cue["flag"] for cue in mention["cues"]] == [flag for flag in FLAGS if mention[flag]]
        assert all(0 <= cue["start"] < cue["end"] <= len(texts[mention["note_index"]]) for cue in mention["cues"])


def test_a_reader_scores_itself_on_labelled_mentions(tagger):
    pieces = Pieces(["No fever", "No rash", "Has gout"])
    spans = Spans(np.array([1, 3, 5]), np.array([2, 4, 6]), np.full(3, Role.PROBLEM))
    labels = np.array([[label == own for label in LABELS] for own in ("denied", "present", "present")])
    score = tagger.status.score(Labelled(Layout(pieces, pieces.first_pieces[:-1]), spans, labels))
    assert (score.mentions, score.accuracy, score.f1) == (3, 2 / 3, {"present": 2 / 3, "denied": 2 / 3})


@pytest.mark.parametrize(
    "texts",
    [
        ["Not on statin", "evidence"],
        ["No pain, PSA", "185 lbs"],
        ["HTN pulmonary", "no rash"],
        ["Low EF", ": (+) fatigue, (-) fever, (-) chills"],
    ],
)
def test_a_flag_does_not_rest_on_the_text_beside_it_in_a_batch(tagger, texts):
    pieces = Pieces(texts)
    alone = [mention.negated for text in texts for mention in tagger.tag(text)]
    assert tagger.find(pieces, sentence_starts(pieces))["negated"].to_pylist() == alone
