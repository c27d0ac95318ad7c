import pytest

from caue_ehr.concepts.mention import flags_of
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.errors import CaueError

TABLE = """\
action,text,meaning,where
add,sugar problem,diabetes,
add,Zorblex,new drug,
add,ZBX,zorblex,
add,cold,HP:0012735,
drop,lesion,,
drop,cheilectomy,,
sense,PE,Pleural effusion,
sense,PE,Pre-eclampsia,past history
cue,zilch,negated,
cue,unheard of,negated,after
cue,query,ignore,
cue,meanwhile,end,
"""


def compiled(path, text, **settings):
    path.write_text(text, encoding="utf-8")
    return Tagger.compile(ConceptsConfig(corrections=str(path), **settings))


def read(tagger, text):
    return [" ".join([mention.name, *flags_of(mention)]) for mention in tagger.tag(text)]


@pytest.fixture(scope="module")
def corrected(tagger, tmp_path_factory):
    """Saved and loaded, as a corpus or a model holds it, and with its table gone."""
    folder = tmp_path_factory.mktemp("corrected")
    compiled(folder / "fixes.csv", TABLE).save(folder / "tagger")
    (folder / "fixes.csv").unlink()
    return Tagger.load(folder / "tagger")


@pytest.mark.parametrize(
    ("text", "before", "after"),
    [
        ("Sugar problems.", [], ["Diabetes mellitus"]),
        ("Refused Zorblex, ZBX.", [], ["Zorblex negated", "Zorblex negated"]),
        ("Very cold.", [], ["Cough"]),
        ("Two lesions; a cheilectomy.", ["Lesion", "Excision"], []),
        ("A large PE.", ["Pulmonary embolism"], ["Pleural effusion"]),
        ("PMH: PE.", ["Pulmonary embolism historical"], ["Pre-Eclampsia historical"]),
        ("Zilch gout and asthma.", ["Gout", "Asthma"], ["Gout negated", "Asthma negated"]),
        ("Gout unheard of.", ["Gout"], ["Gout negated"]),
        ("Query gout.", ["Gout uncertain"], ["Gout"]),
        ("No gout meanwhile asthma.", ["Gout negated", "Asthma negated"], ["Gout negated", "Asthma"]),
    ],
)
def test_a_correction_changes_what_is_read(tagger, corrected, text, before, after):
    assert (read(tagger, text), read(corrected, text)) == (before, after)


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_tagger_and_other_rows_another(medic, tmp_path):
    def fingerprint(text):
        return compiled(tmp_path / "fixes.csv", text, vocabulary=str(medic)).fingerprint

    clean = fingerprint("action,text,meaning\nsense,DM,D4\ncue,nil,negated\n")
    assert (
        fingerprint("\ufeffOur fixes\r\n\r\nText;ACTION;Meaning\r\n DM ;Sense;d4\r\n;;\r\nnil;CUE;Negated\r\n") == clean
    )
    assert fingerprint("action,text,meaning\nsense,DM,D4\ncue,nil,family\n") != clean


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("remove,gout,,", "the action must be one of add, drop, sense, cue"),
        ("add,,D4,", "the text must have 1 to 200 characters"),
        ("add,sugar,,", "needs a meaning"),
        ("add,sugar,Diabetes melitus,", "Near names: Diabetes Mellitus"),
        ("add,sugar,DM,", "several concepts. Give one of their ids: D3, D4"),
        ("add,K,D4,", "names of 2 characters to 12 words"),
        ("sense,DM,D4,lunch", "must be one of chief_complaint"),
        ("drop,DM,D4,", "takes no meaning"),
        ("cue,nil,absent,", "must be one of negated"),
        ("cue,nil,negated,above", "must be one of before, after"),
        ("sense,hf,D4,", "line 2 gives the same text another meaning"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(medic, tmp_path, row, cause):
    with pytest.raises(CaueError, match=r"fixes\.csv: line 3: ") as error:
        compiled(tmp_path / "fixes.csv", f"action,text,meaning,where\nadd,HF,D5,\n{row}\n", vocabulary=str(medic))
    assert cause in str(error.value)


MEASURES = "action,text,meaning,unit,least,most\n"


def test_a_site_adds_a_measure(medic, tmp_path):
    table = f"{MEASURES}measure,Zorvex,new test,ng/mL,1,50\nmeasure,frailty,new test,{{score}},1,9\n"
    compiled(tmp_path / "fixes.csv", table, vocabulary=str(medic)).save(tmp_path / "tagger")
    tagger = Tagger.load(tmp_path / "tagger")
    facts = tagger.read("Zorvex was 12. Zorvex 400. Frailty 6/9.").facts
    assert [(fact.low, fact.unit) for fact in facts] == [(12, "ng/mL"), (None, None), (6, "{score}")]
    assert tagger.convert(12, "ng/mL", "ug/dL", "SITE:zorvex") == 1.2


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("measure,Zorvex,new test,ng per ml,1,50", "the unit must be in UCUM"),
        ("measure,Zorvex,new test,,1,50", "the unit must be in UCUM"),
        ("measure,Zorvex,new test,ng/mL,50,", "the smallest and the largest number"),
        ("add,Zorvex,new test,ng/mL,1,50", 'only a "measure" takes a unit'),
    ],
)
def test_a_bad_measure_is_refused(medic, tmp_path, row, cause):
    with pytest.raises(CaueError, match=rf"fixes\.csv: line 2: .*{cause}"):
        compiled(tmp_path / "fixes.csv", f"{MEASURES}{row}\n", vocabulary=str(medic))
