import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("page", "printed"), [("docs/embedding.md", ["(3, 300)", "a", "(2, 300)", "['lung']"]), ("README.md", [])]
)
def test_the_python_examples_run(page, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("notes.csv").write_text("patient_id,text\n1,Heart failure.\n2,Asthma.\n")
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)), {})
    assert capsys.readouterr().out.splitlines() == printed
