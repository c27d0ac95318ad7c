import pytest

from caue_ehr.concepts.tagger import Tagger

MEDIC = """\
D1|100||Breast Neoplasms|Breast Cancer|Mammary Carcinoma
D2||Ovarian Neoplasms|Ovarian Cancer|Cancer of Ovary
D3||Myotonic Dystrophy|Dystrophia Myotonica|DM
D4||Diabetes Mellitus|DM
D5||Heart Failure|Cardiac Failure
D6||Aspirin|Acetylsalicylic Acid
D7||Hypertension|High Blood Pressure
D8||Kidney Calculi|Renal Stone|Nephrolithiasis
D9||Furosemide
D10||Myocardial Infarction
D11||Syndrome
D12||Heart Diseases|Cardiac Disorder
"""


@pytest.fixture(scope="session")
def tagger(caue_home):
    return Tagger.compile()


@pytest.fixture(scope="session")
def medic(tmp_path_factory):
    path = tmp_path_factory.mktemp("medic") / "terms.txt"
    path.write_text(MEDIC)
    return path


@pytest.fixture(scope="session")
def pubtator(tmp_path_factory):
    """Writes documents, each a text and its mentions in order with their ids, and returns the file."""

    def write(*documents):
        lines = []
        for number, (text, mentions) in enumerate(documents):
            lines += [f"{number}|t|Case.", f"{number}|a|{text}"]
            end = 0
            for mention, ids in mentions:
                start = f"Case. {text}".index(mention, end)
                end = start + len(mention)
                lines.append(f"{number}\t{start}\t{end}\t{mention}\tDisease\t{ids}")
            lines.append("")
        path = tmp_path_factory.mktemp("pubtator") / "documents.txt"
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write
