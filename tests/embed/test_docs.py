import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "embedding.md"


def test_the_python_examples_run(ward_corpus, small_config, train_here, capsys):
    run = train_here(ward_corpus, small_config("pooled"))
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL))
    exec(code.replace("caue-home/runs/caue", str(run)), {})
    assert capsys.readouterr().out.splitlines() == ["(2, 16)", "['lung']"]
