"""Model-labelled texts, for what is and is not a concept."""

import pytest

from caue_ehr.concepts.tagging.lab_findings import levels
from caue_ehr.concepts.tagging.sense_rules import OPEN, RELATIONS, sense_rules
from caue_ehr.concepts.wordlists import builtin_tables
from caue_ehr.text.sections import SECTIONS


def names(tagger, text):
    return {mention.text: mention.name for mention in tagger.tag(text)}


@pytest.mark.parametrize(
    ("text", "written", "name"),
    [
        ("A lesion near the hilum.", "lesion", "Lesion"),
        ("The abdomen is mildly tender.", "abdomen is mildly tender", "Abdominal tenderness"),
        ("The liver was enlarged.", "liver was enlarged", "Hepatomegaly"),
        ("The gallbladder appears thickened.", "thickened", "Thickening"),
        ("Pain in the left knee.", "Pain in the left knee", "Knee pain"),
        ("1. Pain, chest.", "Pain, chest", "Chest pain"),
        ("Hypertension, pulmonary; gout.", "Hypertension, pulmonary", "Pulmonary hypertension"),
        ("Hypertension, renal disease.", "Hypertension", "Hypertension"),
        ("She had a cheilectomy.", "cheilectomy", "Excision"),
        ("She had a glossectomy.", "glossectomy", "Glossectomy"),
        ("Mild dextroscoliosis.", "dextroscoliosis", "Scoliosis"),
        ("He had his appendix taken out.", "appendix taken out", "Appendectomy"),
        ("There is hepatosplenomegally.", "hepatosplenomegally", "Hepatosplenomegaly"),
        ("Given Versed.", "Versed", "Midazolam"),
        ("Hyponatraemia and leucocytosis.", "leucocytosis", "Leukocytosis"),
        ("He was hypokalemic.", "hypokalemic", "Hypokalemia"),
        ("A right-to-left shunt.", "right-to-left shunt", "Right-to-left shunt"),
        ("A left-to-right shunt.", "left-to-right shunt", "Left-to-right shunt"),
        ("Non-small cell carcinoma.", "Non-small cell carcinoma", "Non-small cell carcinoma"),
        ("Stroke secondary to hypertension.", "hypertension", "Hypertension"),
        ("A lesion at the splenic hilum.", "lesion", "Lesion"),
        ("Family history of colon cancer.", "colon cancer", "Colon cancer"),
        ("A floppy tiny mass (FTM). The FTM grew.", "FTM", "Mass"),
        ("Hemiparesis from a CVA.", "CVA", "Stroke"),
        ("The RCA is occluded. The PDA is small.", "PDA", "Posterior descending artery"),
        ("A newborn with a VSD. There is a small PDA.", "PDA", "Patent ductus arteriosus"),
        ("A HCT was obtained.", "HCT", "Computed tomography"),
        ("Hgb 14, HCT 41.", "HCT", "Hematocrit"),
        ("Soft and non-tender.", "non-tender", "Nontender"),
        ("Hypothyroidism secondary to radiation.", "Hypothyroidism", "Hypothyroidism"),
        ("Neck: supple, no LAD.", "LAD", "Lymphadenopathy"),
        ("The LAD has a 90% stenosis.", "LAD", "Left anterior descending artery"),
        ("Exam:\nMS: awake.", "MS", "Mental status"),
        ("PMH: MS, gout.", "MS", "Multiple sclerosis"),
        ("PT 13, INR 1.", "PT", "Prothrombin time"),
        ("Refer to PT for her knee.", "PT", "Physical therapy"),
        ("No purulent discharge or eye discharge.", "purulent discharge", "Pus"),
        ("Potassium was low.", "Potassium was low", "Hypokalemia"),
        ("Elevated AST, ALT and serum bilirubin.", "bilirubin", "Hyperbilirubinemia"),
        ("Hemoglobin of 7.1 g/dL.", "Hemoglobin of 7.1 g/dL", "Anemia"),
        ("Platelets 26 000/mm3.", "Platelets 26 000/mm3", "Thrombocytopenia"),
        ("Calcium 10.6 (normal 8.5-10.2).", "Calcium 10.6", "Hypercalcemia"),
        ("Temperature 38.5 °C.", "Temperature 38.5 °C", "Fever"),
    ],
)
def test_a_wording_finds_its_concept(tagger, text, written, name):
    assert names(tagger, text).get(written) == name


@pytest.mark.parametrize(
    "text",
    [
        "Dr. Graves and Ms. Bell came by.",
        "Patient AF reports that AF's car broke down.",
        "Seen in the pain clinic by the stroke team.",
        "Cut with iris scissors and tenotomy scissors.",
        "The leads bend, and the generic one is fine.",
        "Gave the Beck Depression Inventory and fitted a blood pressure cuff.",
        "We moved last fall, when it was cold.",
        "The site was cleared of all of it.",
        "Her circle of friends has enlarged.",
        "COMPLICATIONS:\nANESTHESIA:\nPHYSICAL EXAMINATION\nAllergy/Immunologic: negative.",
        "Gave the infant to its mother en masse.",
    ],
)
def test_names_headings_and_everyday_words_are_no_concepts(tagger, text):
    assert names(tagger, text) == {}


@pytest.mark.parametrize(
    "text",
    [
        "Hemoglobin 13.1 g/dL.",
        "Potassium 20 mEq daily.",
        "Potassium 10 p.o. daily.",
        "Hemoglobin 3 days ago was fine.",
        "Sodium 3/14 was fine.",
        "Creatinine 88 µmol/L.",
        "Creatinine 1.9 mg/dL (normal 1.0-2.0).",
        "Sodium was fine, potassium and glucose too.",
        "Urine sodium 20 mmol/L.",
        "Call for a temperature above 101 F.",
    ],
)
def test_a_normal_value_or_another_number_is_no_finding(tagger, text):
    assert {kind for mention in tagger.tag(text) for kind in mention.types} & {"finding", "disease"} == set()


def test_an_abnormal_value_leaves_its_test_and_their_relation(tagger):
    reading = tagger.read("Hemoglobin 7.1 g/dL.")
    assert [mention.name for mention in reading.mentions] == ["Hemoglobin", "Anemia"]
    assert [(link.source.name, link.kind, link.target.text) for link in reading.relations] == [
        ("Hemoglobin", "value", "7.1 g/dL")
    ]


def test_the_tables_name_only_what_exists(tagger):
    rules = sense_rules(builtin_tables().senses)
    meanings = [rule.meaning for rule in rules if rule.meaning not in (None, OPEN)]
    meanings += [
        names.split("|")[0]
        for level in levels(builtin_tables().levels)
        for names in (level.test, level.high, level.low)
        if names
    ]
    assert [name for name, row in zip(meanings, tagger.vocabulary.rows_by_name(meanings), strict=True) if row < 0] == []
    conditions = {condition for rule in rules for condition in rule.conditions}
    assert {relation for relation, _ in conditions} <= set(RELATIONS)
    assert {word for relation, word in conditions if relation == "section"} <= set(SECTIONS)


@pytest.mark.parametrize(
    ("word", "other"),
    [("hemithorax", "Hemothorax"), ("pseudoappendicitis", "Appendicitis"), ("urethrotome", "Urethrotomy")],
)
def test_a_word_that_only_resembles_a_name_is_not_taken_for_it(tagger, word, other):
    assert other not in [mention.name for mention in tagger.tag(f"The {word}.")]
