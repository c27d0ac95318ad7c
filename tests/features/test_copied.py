import numpy as np
import pytest

import caue_ehr
from caue_ehr.config.load import with_values
from caue_ehr.features.training_set import TrainingSet
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.storage.embeddings import read_embeddings

TEMPLATES = [
    "Welcome to the {n} north clinic.\nPlease bring your insurance card to every appointment you attend.\n"
    "Call the desk if you notice chest pain or fainting.\nParking is validated at the pharmacy window.\nSigned.\n",
    "South campus intake form {n}.\nScreening for depression and falls was offered as policy requires.\n"
    "An interpreter is available on request at no charge.\nThis record was written with dictation software.\nSigned.\n",
]


def read(corpus, **changes):
    """Each patient's sentences as they are read, with their weights."""
    found = {}
    for content in TrainingSet(corpus, with_values(TrainConfig(), changes)).each_shard(
        "reading", lambda content: content
    ):
        for row, patient in enumerate(content.patient):
            text = " ".join(content.words[token] for token in content.sentences[row])
            found.setdefault(content.patient_ids[patient], []).append((text, round(float(content.weight[row]), 2)))
    return found


@pytest.fixture(scope="module")
def templated_notes(ward_notes):
    common = {0: "Hypertension.\n", 1: "", 2: ""}
    return {
        patient: [TEMPLATES[n % 2].format(n=n) + common[n % 3] + texts[0]]
        for n, (patient, texts) in enumerate(ward_notes.items())
    }


def test_a_sentence_counts_once_for_each_patient(write_corpus):
    corpus = write_corpus(
        {"a": ["Has gout. Pain is 3.", "HAS  gout. New cough. Pain is 7."], "b": ["Has gout."]}, shards=1
    )
    assert read(corpus) == {
        "a": [("has gout .", 1), ("pain is [NUM] .", 1), ("new cough .", 1)],
        "b": [("has gout .", 1)],
    }
    assert len(read(corpus, **{"copied.once_per_patient": False})["a"]) == 5


def test_mentions_follow_their_sentences_and_keep_their_offsets(write_corpus):
    texts = ["Has gout.", "Has gout. Denies cough. Her mother had asthma."]
    corpus = write_corpus({"a": texts, "b": ["Slept."]}, shards=1)

    def mentions(**changes):
        (content,) = TrainingSet(corpus, with_values(TrainConfig(), changes)).each_shard(
            "reading", lambda content: content
        )
        rows = zip(content.mentions.to_pylist(), content.mention_sentence.tolist(), strict=True)
        return [(texts[row["note_index"]][row["start"] : row["end"]], sentence) for row, sentence in rows]

    assert mentions() == [("gout", 0), ("cough", 1), ("asthma", 2)]
    assert mentions(**{"concepts.keep_negated": False}) == [("gout", 0), ("asthma", 2)]
    assert mentions(**{"concepts.keep_family": False}) == [("gout", 0), ("cough", 1)]


def test_templates_are_discounted_and_a_common_diagnosis_is_not(write_corpus, templated_notes):
    sentences = read(write_corpus(templated_notes))["heart0"]
    assert [weight for _, weight in sentences] == [0.1] * 5 + [1] * 7
    assert sentences[5][0] == "hypertension ."


def test_the_admissions_of_a_few_people_make_no_template(write_corpus, templated_notes):
    subjects = {patient: str(number % 9) for number, patient in enumerate(templated_notes)}
    assert {weight for _, weight in read(write_corpus(templated_notes, subjects))["heart0"]} == {1}


def test_the_saved_model_remembers_templates_and_repeats(write_corpus, templated_notes, small_config, train_here):
    corpus, note = write_corpus(templated_notes), "Asthma with wheezing. Started albuterol."
    runs = [train_here(corpus, small_config("pooled", **{"copied.boilerplate_weight": weight})) for weight in (0.1, 1)]
    notes = [note, [note, note], TEMPLATES[0].format(n=99) + note]
    (plain, repeated, wrapped), undiscounted = (caue_ehr.load(run).embed(notes) for run in runs)

    np.testing.assert_array_equal(repeated, plain)
    assert plain @ wrapped > 0.98
    assert undiscounted[0] @ undiscounted[2] < 0.9
    assert not read_embeddings(runs[0] / "embeddings.parquet").skipped


@pytest.mark.parametrize(
    "notes",
    [
        ["Family history:\nAsthma.", "Assessment:\nAsthma."],
        ["Past medical history:\nAsthma.", "Assessment:\nAsthma."],
        ["Chief complaint:\nAsthma.", "Assessment:\nAsthma."],
        ["Allergies:\nDigoxin.\n\nMedications:\nDigoxin."],
    ],
)
def test_the_same_words_with_another_section_or_status_are_no_repeat(write_corpus, notes):
    corpus = write_corpus({"a": [*notes, notes[0] + "\n"], "b": ["Slept."]}, shards=1)
    (content,) = TrainingSet(corpus, TrainConfig()).each_shard("reading", lambda content: content)
    assert len(content.mentions) == 2


def test_a_line_of_a_template_counts_in_full_where_the_patient_has_it(write_corpus, ward_notes):
    notes = {patient: [f"{own[0]}\n{TEMPLATES[0]}Family history:\nGout."] for patient, own in ward_notes.items()}
    notes["heart0"].insert(0, "Assessment:\nGout.")
    assert [weight for text, weight in read(write_corpus(notes))["heart0"] if "gout" in text] == [1, 0.1]
