"""Which Python `make` installs with."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Answers the Makefile's question as that version would, and says when it is asked for a virtual environment.
PRETENDER = """#!{python}
import sys
sys.version_info = (3, {minor})
exec(sys.argv[2]) if sys.argv[1] == "-c" else sys.exit("installing with 3.{minor}")
"""


@pytest.mark.parametrize(
    ("minors", "said"),
    [
        ({"python3": 12, "python3.13": 13}, "installing with 3.12"),
        ({"python3": 14, "python3.11": 11}, "installing with 3.11"),
        ({"python3": 14}, "needs Python 3.11, 3.12 or 3.13"),
        ({"python3": 10}, "needs Python 3.11, 3.12 or 3.13"),
    ],
)
def test_make_picks_a_python_that_works_or_says_which_it_needs(tmp_path, minors, said):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(Path(__file__).parents[1] / name, tmp_path)
    for name, minor in minors.items():
        (tmp_path / name).write_text(PRETENDER.format(python=sys.executable, minor=minor))
        (tmp_path / name).chmod(0o755)
    env = {"PATH": os.fspath(tmp_path)}
    done = subprocess.run(
        [shutil.which("make"), ".venv/installed"], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode and said in done.stderr
