import math
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from caue_ehr.concepts.normalizer.annotations import read_documents
from caue_ehr.concepts.normalizer.fit import fit_folder
from caue_ehr.concepts.normalizer.model import WEIGHTS_FILE, Normalizer
from caue_ehr.concepts.normalizer.names import Example, Names
from caue_ehr.concepts.normalizer.normalizer_manifest import NormalizerManifest
from caue_ehr.concepts.normalizer.published_ranker import PublishedRanker
from caue_ehr.concepts.normalizer.scoring import score_folder
from caue_ehr.concepts.normalizer.word_encoder import attention_pool, train_encoder
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.concepts.vocabularies.vocabulary import Concept, Vocabulary
from caue_ehr.config.concepts import ConceptsConfig, FitConfig, LinkConfig
from caue_ehr.errors import CaueError

TRAINING = [
    ("A weak heart, aspirin and hypertension.", [("weak heart", "MESH:D5"), ("aspirin", "D6"), ("hypertension", "D7")]),
    ("A weak heart is a syndrome. It felt odd.", [("weak heart", "D5"), ("felt odd", "-1")]),
    ("A weak heart and a breast lump.", [("weak heart", "D12"), ("breast lump", "OMIM:100")]),
]


@pytest.fixture(scope="module")
def fit(medic, pubtator, tmp_path_factory):
    def fit(documents=TRAINING, **settings):
        folder = tmp_path_factory.mktemp("normalizer")
        config = FitConfig(concepts=ConceptsConfig(vocabulary=str(medic)), **settings)
        fit_folder([pubtator(*documents)] if documents else [], folder, config)
        return folder

    return fit


@pytest.fixture(scope="module")
def model(fit):
    return fit()


@pytest.fixture(scope="module")
def normalizer(model):
    return Normalizer.load(model)


@pytest.mark.parametrize(
    ("mention", "level", "concept_id"),
    [
        ("CARDIAC failure", 1, "D5"),
        ("her weak heart", 2, "D5"),
        ("breast lumps", 3, "D1"),
        ("aspirin 81 mg tablet", 4, "D6"),
        ("HTN", 5, "D7"),
        ("nephrolithiasis", 6, "D8"),
        ("cancer of the ovary", 7, "D2"),
        ("renal stones", 8, "D8"),
        ("furosemide 40mg IV", 9, "D9"),
        ("MI", 10, "D10"),
        ("nephrolitiasis", 11, "D8"),
    ],
)
def test_each_level_of_table_s1_answers_in_its_turn(normalizer, mention, level, concept_id):
    link = normalizer.link(mention)
    assert (link.level, link.concept_ids) == (level, (concept_id,))


def test_the_majority_of_training_settles_a_tie_and_gives_the_score(normalizer):
    link = normalizer.link("weak heart")
    assert (link.concept_ids, link.score, link.matched_name) == (("D5",), round(2 / 3, 4), "weak heart")


@pytest.mark.parametrize("mention", ["felt odd", "xqzzy", "", "?!"])
def test_it_can_answer_no_concept(normalizer, mention):
    assert normalizer.link(mention).concept_ids == ()


@pytest.mark.parametrize(("long", "concept_id"), [("diabetes mellitus", "D4"), ("myotonic dystrophy", "D3")])
def test_an_abbreviation_means_what_its_document_defines(normalizer, pubtator, long, concept_id):
    (document,) = read_documents(pubtator((f"She has {long} (DM). DM is common.", [(long, ""), *[("DM", "")] * 2])))
    assert [link.concept_ids for link in normalizer.link_document(document)] == [(concept_id,)] * 3


@pytest.mark.parametrize("mention", ["breast and ovarian cancer", "cancer of the breast or ovary"])
def test_a_composite_mention_gets_all_its_concepts(normalizer, mention):
    assert normalizer.link(mention).concept_ids == ("D1", "D2")


@given(st.lists(st.sampled_from([" and ", "/", "(HF)", "heart ", "of", ", ", " "]) | st.text(max_size=3), max_size=8))
def test_any_mention_gets_known_concepts_or_none(normalizer, parts):
    link = normalizer.link("".join(parts), "heart failure (HF)")
    assert -1 not in normalizer.vocabulary.rows(link.concept_ids)
    assert 0 <= link.score <= 1


@pytest.mark.parametrize("ranker", ["learned", "attention", "average"])
def test_it_works_without_training_mentions(fit, ranker):
    link = Normalizer.load(fit([], ranker=ranker)).link("myocardial")
    assert (link.concept_ids, link.level, link.matched_name) == (("D10",), 11, "Myocardial Infarction")


def test_only_the_attention_ranker_trains_an_attention_vector(fit):
    documents = [("Heart trouble.", [("Heart trouble", "D12")]), *TRAINING]
    vectors = [Normalizer.load(fit(documents, ranker=name))._encoder.attention for name in ("attention", "average")]
    assert [vector.any() for vector in vectors] == [True, False]


def test_attention_pooling_follows_equations_s2_and_s3():
    words = torch.tensor([[[1.0, 0.0], [0.0, 1.0], [9.0, 9.0]]])
    pooled = attention_pool(words, torch.tensor([[True, True, False]]), torch.tensor([math.log(3), 0.0]))
    assert pooled[0].tolist() == pytest.approx([3 / math.sqrt(10), 1 / math.sqrt(10)])


def test_published_candidates_are_15_that_share_a_word_and_15_that_have_all_words():
    kinds = {"seen": "red", "full": "red rash", "partial": "rash"}
    concepts = [Concept(f"{kind}{n}", [f"{words} w{n}"]) for kind, words in kinds.items() for n in range(20)]
    names = Names(Vocabulary.of(concepts, {}), [Example(f"x{n}", (f"seen{n}",), n) for n in range(20)])
    encoder = train_encoder(names, names.votes == 0, np.random.default_rng(0))
    answers, _ = PublishedRanker(names, encoder).candidates("red rash")
    assert [names.answers[answer][0].rstrip("0123456789") for answer in answers] == ["seen"] * 15 + ["full"] * 15


def test_the_same_seed_gives_the_same_weights(fit, model):
    assert (fit() / WEIGHTS_FILE).read_bytes() == (model / WEIGHTS_FILE).read_bytes()


def test_a_mention_is_right_only_if_its_whole_set_is(model, pubtator):
    mentions = [("weak heart", "D5"), ("breast cancer", "100"), ("ovarian cancer", "D1|D2"), ("aspirin", "D9")]
    scores = score_folder(
        model, pubtator(("weak heart, breast cancer, ovarian cancer, aspirin", mentions)), LinkConfig()
    )
    assert (scores["accuracy"], scores["lenient"]) == (2 / 4, 3 / 4)
    assert scores["unseen"] == {"mentions": 2, "share": 2 / 4, "accuracy": 1 / 2, "lenient": 1}
    assert {level: part["mentions"] for level, part in scores["levels"].items()} == {"1": 3, "6": 1}
    assert scores["tagging"] == {"precision": 3 / 4, "recall": 3 / 4, "f1": 3 / 4, "overlap_accuracy": 2 / 4}


def test_the_fitted_tagger_gains_training_wordings_and_loses_misleading_names(model):
    found = Tagger.compile(ConceptsConfig(model=str(model))).tag("This syndrome gives a weak heart.")
    assert [(mention.text, mention.concept_id) for mention in found] == [("weak heart", "D5")]


@pytest.mark.parametrize(("ids", "message"), [("X9", "none of its concept ids"), ("", "1 of 1 mentions have no id")])
def test_training_mentions_of_no_use_are_refused(fit, ids, message):
    with pytest.raises(CaueError, match=message):
        fit([("Gout.", [("Gout", ids)])])


def test_weights_are_never_unpickled(fit):
    folder = fit()
    (folder / WEIGHTS_FILE).write_bytes(pickle.dumps({"table": [1]}))
    NormalizerManifest.read(folder).write(folder)
    with pytest.raises(CaueError, match=r"weights\.safetensors: damaged"):
        Normalizer.load(folder)


@pytest.mark.slow
def test_quality_on_the_ncbi_disease_corpus(open_data, tmp_path):
    train, develop, test = (
        open_data / f"ncbi-disease/NCBI{name}set_corpus.txt" for name in ("train", "develop", "test")
    )
    config = FitConfig(concepts=ConceptsConfig(vocabulary=str(open_data / "medic" / "medic_06Jul2012.txt")))
    fit_folder([train, develop], tmp_path, config)
    scores = score_folder(tmp_path, test, LinkConfig())
    assert scores["accuracy"] >= 0.88
    assert scores["unseen"]["accuracy"] >= 0.70
    assert scores["tagging"]["f1"] >= 0.80
