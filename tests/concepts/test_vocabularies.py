import gzip
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from caue_ehr.concepts.vocabularies.vocabulary import Concept, Vocabulary
from caue_ehr.concepts.vocabularies.vocabulary_files import read_vocabulary
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.errors import CaueError


def concepts(path, **settings):
    """In a user's vocabulary a concept is a kind of each of its parents."""
    found = list(read_vocabulary(path, ConceptsConfig(**settings)))
    assert [own.kind_of for own in found] == [own.parents for own in found]
    return [replace(own, kind_of=None) for own in found]


def atom(cui, name, language="ENG", status="S|L1|VO|S1|Y", source="MSH", suppress="N"):
    return f"{cui}|{language}|{status}|A1||||{source}|MH|D1|{name}|0|{suppress}||\n"


@pytest.fixture
def umls(tmp_path):
    atoms = [
        atom("C1", 'Attack, "heart"'),
        atom("C1", "Myocardial infarction", status="P|L2|PF|S2|Y"),
        atom("C1", "Infarctus", language="FRE"),
        atom("C1", "MI", suppress="Y"),
        atom("C2", "Heart disease"),
        atom("C3", "NA", source="RXNORM"),
    ]
    (tmp_path / "MRCONSO.RRF").write_text("".join(atoms))
    types = ["C1|T047|B2|Disease or Syndrome", "C2|T047|B2|Disease or Syndrome", "C3|T121|A1|Pharmacologic Substance"]
    (tmp_path / "MRSTY.RRF").write_text("".join(f"{row}|AT1||\n" for row in types))
    links = [("C1", "PAR", "C2", ""), ("C2", "CHD", "C1", ""), ("C1", "RO", "C3", "may_treat"), ("C1", "PAR", "C9", "")]
    rows = (f"{one}|A1|AUI|{kind}|{other}|A2|AUI|{label}|R1||MSH|MSH|||N||\n" for one, kind, other, label in links)
    (tmp_path / "MRREL.RRF").write_text("".join(rows))
    return tmp_path


def test_umls_gives_preferred_names_types_parents_and_treatments(umls):
    assert concepts(umls) == [
        Concept("C1", ["Myocardial infarction", 'Attack, "heart"'], ["T047"], ["C2"]),
        Concept("C2", ["Heart disease"], ["T047"]),
        Concept("C3", ["NA"], ["T121"], treats=["C1"]),
    ]


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"languages": ("FRE",)}, ["Infarctus"]),
        ({"sources": ("RXNORM",)}, ["NA"]),
        ({"types": ("T121",)}, ["NA"]),
        ({"types": ("disease or syndrome",), "suppressed": True}, ["MI", "Heart disease"]),
    ],
)
def test_umls_is_filtered(umls, settings, names):
    assert [concept.names[-1] for concept in concepts(umls, **settings)] == names


@pytest.mark.parametrize("setting", ["languages", "sources", "types"])
def test_a_filter_that_umls_does_not_know_is_refused(umls, setting):
    with pytest.raises(CaueError, match=f'has no {setting[:-1]} "XYZ"'):
        concepts(umls, **{setting: ("XYZ",)})


def test_umls_in_pieces_that_are_cut_inside_a_row_reads_the_same(umls):
    expected, whole = concepts(umls), (umls / "MRCONSO.RRF").read_bytes()
    (umls / "MRCONSO.RRF").unlink()
    for name, piece in (("aa", whole[:100]), ("ab", whole[100:])):
        (umls / f"MRCONSO.RRF.{name}.gz").write_bytes(gzip.compress(piece))
    assert concepts(umls) == expected


def test_umls_in_pieces_that_are_cut_inside_a_character_reads_the_same(tmp_path):
    whole = (atom("C1", "Ménière") + atom("C2", "Gout")).encode()
    cut = whole.index("é".encode()) + 1
    for name, piece in (("aa", whole[:cut]), ("ab", whole[cut:])):
        (tmp_path / f"MRCONSO.RRF.{name}.gz").write_bytes(gzip.compress(piece))
    assert [own.names for own in concepts(tmp_path)] == [["Ménière"], ["Gout"]]
    (tmp_path / "MRCONSO.RRF.ab.gz").write_bytes(gzip.compress(whole[cut:])[:-9])
    with pytest.raises(CaueError, match=r"MRCONSO\.RRF\.ab\.gz: cut off"):
        concepts(tmp_path)


def test_umls_that_is_cut_off_is_refused(umls):
    (umls / "MRCONSO.RRF").write_bytes((umls / "MRCONSO.RRF").read_bytes()[:-12])
    with pytest.raises(CaueError, match=r"MRCONSO.RRF: line 6: .* cut off"):
        concepts(umls)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "MRCONSO.RRF is empty"),
        (atom("C1", "Fever") + atom("C2", "Cough", suppress="n"), "line 2: SUPPRESS"),
        (atom("C1", "Fever") + atom("C2", "Cough", language="eng"), "line 2: LAT"),
        (atom(" C1", "Fever"), "line 1: CUI"),
    ],
)
def test_an_empty_or_edited_umls_file_is_refused(umls, content, cause):
    (umls / "MRCONSO.RRF").write_text(content)
    with pytest.raises(CaueError, match=cause):
        concepts(umls)


def test_types_are_never_lost_in_silence(umls, caplog):
    (umls / "MRSTY.RRF").write_text("c1|t047|B2|Disease or Syndrome|AT1||\n")
    with pytest.raises(CaueError, match=r"MRSTY.RRF: line 1: CUI"):
        concepts(umls)
    (umls / "MRSTY.RRF").write_text("")
    assert [own.types for own in concepts(umls)] == [[], [], []]
    assert "MRSTY.RRF is empty" in caplog.text


def test_obo_gives_live_terms_with_exact_synonyms(tmp_path):
    (tmp_path / "x.obo").write_text(
        'format-version: 1.2\n\n[Term]\nid: X:1\nname: Fever ! hot\nsynonym: "Pyrexia" EXACT []\n'
        'synonym: "Warm" BROAD []\nalt_id: X:9\nis_a: X:2 ! Sign\n\n[Term]\nid: X:2\nname: Sign\n\n'
        "[Term]\nid: X:3\nname: Old\nis_obsolete: true\n\n[Typedef]\nid: part_of\nname: part of\n"
    )
    expected = [Concept("X:1", ["Fever", "Pyrexia"], parents=["X:2"], other_ids=["X:9"]), Concept("X:2", ["Sign"])]
    assert concepts(tmp_path / "x.obo") == expected


def test_ctd_has_its_header_among_comments(tmp_path):
    text = (
        "# The Comparative Toxicogenomics Database, a test\n#\n# Fields:\n"
        "# DiseaseName\tDiseaseID\tAltDiseaseIDs\tDefinition\tParentIDs\tTreeNumbers\tSynonyms\n#\n"
        'Gout\tMESH:D1\tOMIM:1|DO:2\t"Rich man\'s" disease\tMESH:D2\tC05\tGouts|Podagra\nArthritis\tMESH:D2\t\t\t\t\t\n'
    )
    (tmp_path / "CTD_diseases.tsv.gz").write_bytes(gzip.compress(text.encode()))
    assert concepts(tmp_path / "CTD_diseases.tsv.gz") == [
        Concept("MESH:D1", ["Gout", "Gouts", "Podagra"], ["disease"], ["MESH:D2"], ["OMIM:1", "DO:2"]),
        Concept("MESH:D2", ["Arthritis"], ["disease"]),
    ]


def test_medic_has_the_published_number_of_concepts(open_data):
    assert len(read_vocabulary(open_data / "medic" / "medic_06Jul2012.txt", ConceptsConfig())) == 11_915


@pytest.mark.parametrize(
    "text",
    [
        "007\tGout, acute\n007\tPodagra\n8\tMénière\n",
        '007,"Gout, acute"\r007,Podagra\r8,Ménière',
        "\ufeffID;Name\r\n007;Gout, acute\r\n;\r\n007;Podagra\r\n8;Ménière\r\n",
        'Our terms,,\n\nNote,Term,Concept ID\nx,"Gout, acute",007\n,Podagra,007\n,Ménière,8\n',
        "Term\tSCTID\nGout, acute\t007\nPodagra\t007\nMénière\t8\n",
        "id|name\n007|Gout, acute\n007|Podagra\n8|Ménière\n",
        "007||Gout, acute|Podagra\r\n\r\n8||Ménière\r\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "terms").write_text(text, encoding="utf-8", newline="")
    assert concepts(tmp_path / "terms") == [Concept("007", ["Gout, acute", "Podagra"]), Concept("8", ["Ménière"])]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"Fever, cough and other signs.\nShe slept.\nAll well.\n", "not a vocabulary"),
        (b"Gout\tD1\nFever\tD2\n", "an id, then a name"),
        (b"id,type\n1,disease\n", 'no column "name"; found id, type'),
        (b"id,name\n1,Gout, acute\n", "line 2: 3 cells where 2 are expected"),
        (b"id,name\n,Gout\n", "line 2: has no id"),
        (b'id,name\n1,"Gout\n', "line 2: .* whole quotes"),
        (b"id,name\n1.2E+11,Gout\n", "rounded"),
        ("1\tMénière\n".encode("cp1252"), "not utf-8 text. Set the `encoding`"),
        ("1\tGout\n".encode("utf-16-le"), "not utf-8 text"),
        (b"D1||Gout\nD2\n", "line 2: expected ids"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "terms").write_bytes(content)
    with pytest.raises(CaueError, match=message):
        concepts(tmp_path / "terms")


def test_a_cycle_of_parents_is_cut():
    vocabulary = Vocabulary.of([Concept("a", ["A"], parents=["b", "z"]), Concept("b", ["B"], parents=["a"])], {})
    assert [concept.parents for concept in vocabulary] == [["b"], []]


PARTS = [
    "[Term]\n",
    "id: 1\n",
    "name: a\n",
    "is_a: 1\n",
    "is_obsolete: true\n",
    "id,name\n",
    "||",
    "\t",
    '"',
    ",",
    "\n",
    "1",
]


@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=2), max_size=14).map("".join))
def test_any_text_gives_named_concepts_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed-vocabulary"
    path.write_text(text, encoding="utf-8", newline="")
    with suppress(CaueError):
        assert all(concept.concept_id and concept.names[0] for concept in concepts(path))
