"""The manual's examples run, and its lists of columns and parameters are whole."""

import re

import pytest
import yaml

from plansweep.problems.gaussian import read_efe_file
from plansweep.sweeps.config.folders import PACKAGED
from plansweep.sweeps.declarations.kind import all_tables

from manual import DOCS, follow

PAGES = sorted(
    path.name for path in DOCS.glob("*.md") if re.search("```(sh|python)", path.read_text())
)


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.slow
def test_examples_run(cli, page):
    def command(arguments):
        status, printed = cli(*arguments)
        assert status == 0, printed

    follow(page, command)
    if page == "problems.md":
        assert len(read_efe_file("model.yaml").actions) == 3


def test_every_column_is_described():
    text = (DOCS / "results.md").read_text()
    tables = all_tables().values()
    assert [
        name for table in tables for name in table.schema.names if f"`{name}`" not in text
    ] == []


def test_every_solver_parameter_is_described():
    text = "".join(path.read_text() for path in DOCS.glob("*.md"))
    keys = {key for path in PACKAGED.glob("solver/*") for key in yaml.safe_load(path.read_text())}
    assert [key for key in keys if not re.search(rf"[`.]{key}`", text)] == []
