import json
import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caue_ehr.concepts.annotate import annotate
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.concepts.tagger_files import DICTIONARY_FILE
from caue_ehr.concepts.tagging.keys import KEY_RULES, name_keys
from caue_ehr.concepts.wordlists import builtin_tables
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.config.text import TextConfig
from caue_ehr.corpus import schema
from caue_ehr.errors import CaueError


def names(tagger, text):
    return {mention.text: mention.name for mention in tagger.tag(text)}


def test_the_built_in_vocabulary_covers_each_kind_of_concept(tagger):
    found = tagger.tag("Asthma, nausea, metformin, appendectomy and creatinine.")
    for mention, kind in zip(found, ["disease", "finding", "drug", "procedure", "test"], strict=True):
        assert kind in mention.types


def test_a_concept_that_sources_share_is_one_concept_with_all_their_parents(tagger):
    (concept_id,) = {mention.concept_id for mention in tagger.tag("Heart attack. Myocardial infarction.")}
    prefixes = {key.split(":")[0] for key in tagger.vocabulary.table([concept_id])["concept_id"].to_pylist()}
    assert {"HP", "MESH", "ICD10CM"} <= prefixes


@pytest.mark.parametrize(
    ("text", "flagged"),
    [
        ("No fever or chills but has cough.", {"fever": "negated", "chills": "negated"}),
        ("Extremities: No edema.", {"edema": "negated"}),
        ("Asthma: denies wheezing. Cough: no", {"wheezing": "negated", "Cough": "negated"}),
        ("Pneumonia was ruled out. Cough persists.", {"Pneumonia": "negated"}),
        ("Possible pneumonia; asthma.", {"pneumonia": "uncertain"}),
        ("Her mother had breast cancer. She has gout.", {"breast cancer": "family"}),
        ("Family History:\nGout.\n\nPlan: treat asthma.", {"Gout": "family"}),
        ("Migraine without aura and nausea. No change in asthma.", {}),
    ],
)
def test_flags_reach_only_the_mentions_in_their_scope(tagger, text, flagged):
    flags = ("negated", "uncertain", "family")
    assert {m.text: flag for m in tagger.tag(text) for flag in flags if getattr(m, flag)} == flagged


@pytest.mark.parametrize(
    ("text", "short", "name"),
    [
        ("MS with optic neuritis on interferon.", "MS", "Multiple sclerosis"),
        ("Echocardiogram shows severe MS with mitral regurgitation.", "MS", "Mitral stenosis"),
        ("CT angiogram showed a PE; started heparin for DVT.", "PE", "Pulmonary embolism"),
        ("RA on methotrexate with joint swelling.", "RA", "Rheumatoid arthritis"),
        ("Sats 98% on RA.", "RA", "Room air"),
        ("Mitral stenosis (MS) was found. Optic neuritis and MS.", "MS", "Mitral stenosis"),
    ],
)
def test_context_settles_an_ambiguous_name(tagger, text, short, name):
    assert names(tagger, text)[short] == name


def test_everyday_words_are_tagged_only_with_support(tagger):
    assert names(tagger, "All was well, and he may lead the way.") == {}
    assert list(names(tagger, "Lead level 12. History of ALL.")) == ["Lead", "ALL"]


def test_neighbours_that_name_one_concept_are_merged(tagger):
    assert names(tagger, "carcinoma of the left breast") == {"carcinoma of the left breast": "Breast cancer"}


def test_offsets_count_characters_after_accents_other_scripts_and_tags(tagger):
    text = "患者 😀 İ e\u0301 [**Name 1**]\r\nhas Ménière's disease and fever"
    spans = [(text.index(name), text.index(name) + len(name)) for name in ("Ménière's disease", "fever")]
    assert [(mention.start, mention.end) for mention in tagger.tag(text)] == spans


WORDS = ["fever", "heart failure", "MS", "no ", " (HF) ", "40 mg", "aspirin ", ". ", "\n", " ", "[**1-2**]", "İß😀"]
NOTES = st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=16).map("".join)


@given(st.lists(NOTES, min_size=1, max_size=3))
def test_mentions_point_into_the_stored_text_whatever_their_batch(tagger, texts):
    rows = [{"note_index": index, "text": text} for index, text in enumerate(texts)]
    annotated = annotate(pa.Table.from_pylist(rows, schema.RAW_NOTES), TextConfig(), tagger)
    stored, mentions = annotated.notes["text"].to_pylist(), annotated.mentions.to_pylist()
    assert all(stored[m["note_index"]][m["start"] : m["end"]].split() == m["text"].split() for m in mentions)
    reading = tagger.read(texts[-1])
    last = [(m["start"], m["concept_id"], m["negated"]) for m in mentions if m["note_index"] == len(texts) - 1]
    assert last == [(m.start, m.concept_id, m.negated) for m in reading.mentions]


@pytest.mark.parametrize("run", ["1", "(", "[**", "1.", "1/", "a b (AB) ", "_", "e\u0301", "no "])
def test_a_long_run_leaves_the_rest_of_a_note_readable(tagger, run):
    """A quadratic step would take hours at this size."""
    text = run * (200_000 // len(run)) + " ; fever"
    assert tagger.read(text).mentions[-1].start == len(text) - len("fever")


def test_a_note_of_five_megabytes_on_one_line_is_tagged_to_its_end(tagger):
    sentence = "we talked it over at some length in the morning and she has no fever but " * 10
    notes = pa.Table.from_pylist([{"text": sentence * 7000}], schema.RAW_NOTES)
    mentions = annotate(notes, TextConfig(), tagger).mentions
    assert len(sentence) * 7000 > 5_000_000
    assert mentions["negated"].to_pylist() == [True] * 70_000


def test_types_choose_among_the_concepts(tmp_path):
    (tmp_path / "terms.csv").write_text("id,name,type\n1,fever,finding\n2,aspirin,drug\n")
    config = ConceptsConfig(vocabulary=str(tmp_path / "terms.csv"), types=("drug",))
    assert names(Tagger.compile(config), "fever, aspirin") == {"aspirin": "aspirin"}


@pytest.fixture
def saved(medic, tmp_path):
    Tagger.compile(ConceptsConfig(vocabulary=str(medic))).save(tmp_path / "tagger")
    return tmp_path / "tagger"


def change_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_process_reads_a_saved_tagger_once(saved):
    first = Tagger.load(saved)
    (saved / DICTIONARY_FILE).unlink()
    assert Tagger.load(saved) is first
    assert names(first, "renal stones") == {"renal stones": "Kidney Calculi"}


def test_a_tagger_that_was_keyed_under_other_rules_is_keyed_anew(saved):
    entries = np.load(saved / DICTIONARY_FILE)
    entries["stems"] += 1
    np.save(saved / DICTIONARY_FILE, entries)
    change_manifest(saved, key_rules="earlier", parts=None)
    assert names(Tagger.load(saved), "renal stones") == {"renal stones": "Kidney Calculi"}


def test_a_saved_tagger_reads_by_its_own_tables_and_its_fingerprint_covers_them(medic, saved, monkeypatch):
    edited = replace(
        builtin_tables(), cues=builtin_tables().cues.replace("no|without|w/o|", "zilch|no|without|w/o|", 1)
    )
    monkeypatch.setattr("caue_ehr.concepts.tagger.builtin_tables", lambda: edited)
    old, new = Tagger.load(saved), Tagger.compile(ConceptsConfig(vocabulary=str(medic)))
    assert [tagger.tag("Zilch hypertension.")[0].negated for tagger in (old, new)] == [False, True]
    assert old.reads_as_saved and old.fingerprint != new.fingerprint


def test_a_tagger_of_other_rules_says_so_also_after_it_is_saved_again(saved, tmp_path):
    change_manifest(saved, reading_rules=None)
    Tagger.load(saved).save(tmp_path / "again")
    assert not Tagger.load(saved).reads_as_saved and not Tagger.load(tmp_path / "again").reads_as_saved


def test_keys_change_only_together_with_their_version():
    keys, _ = name_keys(["Tumours of the Kidneys", "Ménière's disease", "UTIs"])
    assert (KEY_RULES, int(np.bitwise_xor.reduce(keys.view(np.uint64)))) == (3, 14995294749993860907)


def test_a_newer_format_is_refused(saved):
    change_manifest(saved, format_version=99)
    with pytest.raises(CaueError, match="format 99 is newer"):
        Tagger.load(saved)


def test_loading_runs_no_code(saved):
    class Deletes:
        def __reduce__(self):
            return shutil.rmtree, (str(saved),)

    np.save(saved / DICTIONARY_FILE, np.array([Deletes()]), allow_pickle=True)
    change_manifest(saved, parts=None)
    with pytest.raises(CaueError, match=r"dictionary\.npy: damaged"):
        Tagger.load(saved)
    assert saved.exists()


@pytest.mark.slow
def test_without_an_installed_tagger_it_is_compiled_once_into_the_home(tmp_path, monkeypatch):
    expected = Tagger.compile().fingerprint
    monkeypatch.setattr("caue_ehr.concepts.tagger.INSTALLED_HOME", tmp_path / "installed")
    monkeypatch.setenv("CAUE_HOME", str(tmp_path / "installed"))
    assert Tagger.compile().fingerprint == expected
    assert len(list(tmp_path.glob("installed/cache/tagger-*/manifest.json"))) == 1
    monkeypatch.setenv("CAUE_HOME", str(tmp_path / "new"))
    assert Tagger.compile().fingerprint == expected and not (tmp_path / "new").exists()
