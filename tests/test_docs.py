"""The manual's examples run, and its lists of columns and parameters are whole."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from plansweep.platform.provenance import RUNS
from plansweep.platform.tables import Table
from plansweep.problems.gaussian import read_efe_file
from plansweep.sweeps import schemas
from plansweep.sweeps.folders import PACKAGED

DOCS = Path(__file__).parents[1] / "docs"
# Where each page's reader would save its blocks.
FILES = {
    ("problems", "yaml"): "model.yaml",
    ("problems", "csv"): "model.csv",
    ("pomdps", "text"): "rooms.txt",
    ("pomdps", "pomdp"): "door.pomdp",
    ("sweeps", "yaml"): "conf/study/tuning.yaml",
}


@pytest.mark.parametrize(
    "page", ["searches", "problems", "learners", "mdps", "pomdps", "sweeps", "results"]
)
def test_examples_run(cli, page):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)
    assert blocks
    for language, text in blocks:
        if language == "python":
            exec(text, {})
        elif language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                status, printed = cli(*shlex.split(line)[1:])
                assert status == 0, printed
        else:
            path = Path(FILES[page, language])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            if path.name == "model.yaml":
                assert len(read_efe_file(path).actions) == 3


def test_every_column_is_described():
    text = (DOCS / "results.md").read_text()
    tables = [RUNS, *(value for value in vars(schemas).values() if isinstance(value, Table))]
    assert [
        name for table in tables for name in table.schema.names if f"`{name}`" not in text
    ] == []


def test_every_solver_parameter_is_described():
    text = "".join(path.read_text() for path in DOCS.glob("*.md"))
    keys = {key for path in PACKAGED.glob("solver/*") for key in yaml.safe_load(path.read_text())}
    assert [key for key in keys if not re.search(rf"[`.]{key}`", text)] == []
