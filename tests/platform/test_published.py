"""Reports replace our own files, and never a user's."""

import itertools
import shutil
from pathlib import Path

import pytest

from plansweep import InputError
from plansweep.platform.store import Store

from walks import dies_at

FIRST = {"report.html": b"first", "tables/a.csv": b"a", "tables/b.csv": b"b"}
SECOND = {"report.html": b"second", "tables/a.csv": b"A", "tables/c.csv": b"c"}
OLD_PAGE = (
    "<title>out · plansweep</title><footer>Whole tables are in the result folder, as .csv, .md "
    "and .tex: tables/a, tables/b.</footer>"
)
OLD_LATEX = b"% Title.\n\\begin{tabular}{lr}\n\\toprule\n"


def put(out, files):
    for name, content in files.items():
        Path(out, name).parent.mkdir(parents=True, exist_ok=True)
        Path(out, name).write_bytes(content)


def visible(out):
    files = (path.relative_to(out) for path in Path(out).rglob("*") if path.is_file())
    return {str(f): Path(out, f).read_bytes() for f in files if "/." not in f"/{f}"}


def test_stale_files_go_and_others_stay_wherever_a_writer_died():
    for count in itertools.count():
        store = Store(out := f"out{count}")
        put(out, mine := {"tables/mine.csv": b"mine"})
        store.publish({"figures/f.pdf": b"f"}, "figures")
        store.publish(FIRST)
        died = dies_at(count, lambda: store.publish(SECOND))  # noqa: B023
        store.publish({"report.html": b"third"})
        assert visible(out) == mine | {"report.html": b"third", "figures/f.pdf": b"f"}
        if not died:
            break


@pytest.mark.parametrize("name", ["report.html", "tables/a.csv"])
@pytest.mark.parametrize("earlier", [{}, FIRST])
def test_a_users_file_is_not_overwritten(name, earlier):
    Store("out").publish(earlier)
    mine = OLD_PAGE.encode() if earlier else b"mine"
    put("out", {name: mine})
    with pytest.raises(InputError, match=f"{name} is in the way"):
        Store("out").publish(SECOND)
    assert visible("out") == earlier | {name: mine}


def test_the_files_of_two_folders_stay_ours_after_a_copy():
    Store("a").publish(FIRST)
    Store("b").publish(SECOND)
    shutil.copytree("a", "b", dirs_exist_ok=True)
    Store("b").publish({"report.html": b"joined"})
    assert visible("b") == {"report.html": b"joined"}


def test_a_report_of_the_last_release_is_replaced():
    put("out", FIRST | {"report.html": OLD_PAGE.encode(), "tables/mine.tex": OLD_LATEX})
    put("out", {"tables/c.csv": b"from an earlier report", "tables/c.tex": OLD_LATEX})
    Store("out").publish(new := SECOND | {"tables/c.tex": b"new"})
    assert visible("out") == new | {"tables/mine.tex": OLD_LATEX}
