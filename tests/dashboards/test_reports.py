"""Folders of every sort give a sensible report, in which users' text stays text."""

import csv
import io
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from sample_folders import AWKWARD, EASTWARD, TAGS, WAREHOUSE, page_text, sections, sweep

from plansweep.dashboards import Analysis, contents, downloads, exports, report, write_report
from plansweep.dashboards.analysis import plotly_figure
from plansweep.dashboards.blocks import Choice, Column, Figure, TableBlock
from plansweep.dashboards.paper import latex
from plansweep.platform.store import Store
from plansweep.sweeps.results.scores import open_scores
from plansweep.sweeps.results.stats import Interval

from s3_server import s3_server
from support import DATA, rewrite


def figures(blocks):
    """The figures under the first and the last option of every menu."""
    for block in blocks:
        if isinstance(block, Choice):
            options = list(block.options)
            for option in {options[0], options[-1]}:
                yield from figures(block.blocks(option))
        elif isinstance(block, Figure):
            yield block


def test_a_folder_with_every_kind_of_job(cli, everything):
    assert cli("report", everything) == (0, f"The report is {everything}/report.html\n")
    assert sections(everything) == [
        "Overview",
        "Learners",
        "POMDPs",
        "Agents",
        "Parameters",
        "Comparisons",
        "Searches",
        "MDPs",
    ]
    assert "room for" not in page_text(everything)
    written = {path.name: path.read_bytes() for path in (everything / "tables").iterdir()}
    assert {f"learners_paired.{kind}" for kind in ("csv", "md", "tex")} <= written.keys()
    write_report(everything)
    assert {name: (everything / "tables" / name).read_bytes() for name in written} == written


def test_plotly_accepts_every_figure(everything):
    scores = open_scores(everything, {}, (), None)
    found = {
        f.name: f
        for section in contents.sections(scores, single_trials=True)
        for f in figures(section.blocks(scores))
    }
    assert len(found) > 30
    assert all(plotly_figure(figure).data for figure in found.values())


def test_an_empty_folder_and_a_new_one(cli):
    Path("results").mkdir()
    for _ in range(2):
        assert cli("report", "results")[0] == 0
        assert sections("results") == ["Overview"]
        assert "holds no results yet" in page_text("results")
        Store("results").create()


def test_a_folder_of_the_first_format():
    shutil.copytree(DATA / "format1", "results")
    write_report("results")
    assert {"Learners", "Searches", "MDPs"} <= set(sections("results"))
    assert re.search("1 unit failed.* Failures .* Runs", page_text("results"))


def test_a_folder_on_s3():
    with s3_server() as uri:
        sweep(uri("study"), *WAREHOUSE, "solver=ced", "seeds=2", "episodes=5")
        assert write_report(uri("study")).startswith("s3://lab/study/report.html")
        page = Store(uri("study")).read_file("report.html").decode()
    assert "<title>study · plansweep</title>" in page
    assert 'data-name="regret"' in page


def test_only_failures(monkeypatch):
    monkeypatch.setenv("FAILING_SEEDS", "0 1")
    sweep("results", *WAREHOUSE, *EASTWARD, "seeds=2")
    write_report("results")
    assert sections("results") == ["Overview"]
    text = page_text("results")
    assert "Units expected 2 Finished 0 Failed 2 To do 0" in text
    assert text.index("RuntimeError: seed 1 is unlucky") < text.index("plansweep run")


def test_a_sweep_in_progress():
    sweep("results", *WAREHOUSE, "solver=dora,ced,sarsa", "seeds=3", "episodes=5")
    sweep("results", "problem=cue_maze", "solver.horizon=2", "solver.block_size=10")

    def interrupt(trials):
        trials[:] = [
            t for t in trials if t["seed"] < {"dora": 3, "ced": 1, "sarsa": 0}[t["solver"]]
        ]

    rewrite("trials", interrupt)
    rewrite("shards", list.pop)
    shutil.rmtree("results/searches")
    write_report("results")
    text = page_text("results")
    assert "Units expected 12 Finished 6 Failed 0 To do 6" in text
    assert "5 trials still to run" in text
    assert "One seed gets no interval" in text
    assert "no certificate, and so no winner: 2 of its 3 known shards" in text
    board = Analysis("results").table("learners").set_index("solver")
    assert board["regret_low"].isna().to_dict() == {"dora": False, "ced": True, "sarsa": True}
    assert board["seeds"].tolist() == [3, 1, 0]


def test_a_hopeless_problem_without_exact_regret():
    sweep(
        "results",
        *WAREHOUSE,
        "problem.horizon=3",
        "solver=ced",
        "seeds=2",
        "episodes=5",
        "exact_regret=false",
    )
    write_report("results")
    text = page_text("results")
    assert "Even the optimal policy reaches the goal in only 0%" in text
    assert "Regret was not recorded" in text
    assert "Cumulative regret" not in text


def test_long_values_leave_room_for_their_figure():
    tags = ",".join(f"{'x' * 200}{n}{'y' * 200}" for n in (1, 2))
    sweep("results", *WAREHOUSE, *EASTWARD, f"+solver.tag={tags}", "seeds=2", "episodes=2")
    analysis = Analysis("results")
    for labels in (
        analysis.figure("sweep").layout.xaxis.ticktext,
        [trace.name for trace in analysis.figure("regret").data],
    ):
        assert len(set(labels)) == 2
        assert max(map(len, labels)) <= 80


def test_a_search_of_an_objective_without_terms():
    conf = Path(__file__).parents[2] / "examples" / "conf"
    sweep(
        "results",
        "--config-dir",
        conf,
        "problem=thermostat",
        "solver=exhaustive",
        "solver.horizon=2,3",
    )
    write_report("results")
    drawn = re.findall(r'<figure .*? data-name="(\w+)"', Path("results/report.html").read_text())
    assert set(drawn) == {"score", "margin", "throughput", "plan", "steps", "coverage"}


def test_a_large_sweep_says_what_it_leaves_out_and_exports_it_all(monkeypatch):
    monkeypatch.setattr(report, "_BYTES", 3e5)
    sweep(
        "results",
        *WAREHOUSE,
        "problem.eps=0,0.1,0.2",
        *EASTWARD,
        "+solver.tag=range(35)",
        "seeds=2",
        "episodes=2",
    )
    write_report("results")
    text = page_text("results")
    assert "This file has room for 1 of 3" in text
    assert "Only the best 16 of 35 are drawn" in text
    assert "each is compared with the best only" in text
    assert len(Path("results/tables/learners.csv").read_text().splitlines()) == 1 + 3 * 35


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pool", "problem.eps", "solver"], "solver is not a filter"),
        (["slover=dora"], "No cell has slover. Filter by problem, solver, "),
        (["problem.eps=0.2,0.3"], "No cell has problem.eps=0.3. The folder has 0.05, 0.2."),
        (["--rank", "regrets"], "There is no metric regrets. Try "),
        (["--columns", "gap,cost"], "There is no metric cost. Try "),
        (["--rank", "final_cost"], "final_cost:min or final_cost:max"),
        (["--name", "dorra", "DORA"], "No solver, problem or parameter is called dorra"),
        (["--name", "maze", "tiger"], "Two problems would be called tiger"),
        (["--figures", "pdf", "--only", "regrets"], "There is no figure regrets here, only: "),
        (["--figures", "pdf", "--width", "83"], "from 2 to 20 inches"),
        (["--width", "5"], "Add --figures pdf"),
        (["--pool", "episodes"], "cannot be pooled over episodes. Choose from problem.eps"),
    ],
)
def test_bad_arguments(cli, everything, arguments, message):
    status, printed = cli("report", everything, *arguments)
    assert status == 2
    assert message in printed


@pytest.mark.parametrize("command", ["report", "dashboard"])
def test_a_folder_that_holds_no_results_is_left_alone(cli, command):
    Path("photos/2020").mkdir(parents=True)
    status, printed = cli(command, "photos")
    assert (status, list(Path("photos").iterdir())) == (2, [Path("photos/2020")])
    assert "not a result folder" in printed
    assert (cli("report", "misspelt")[0], Path("misspelt").exists()) == (2, False)


def test_awkward_names_stay_text_in_html_sql_csv_and_latex(cli, awkward):
    assert cli("report", awkward)[0] == 0
    assert all(text in page_text(awkward) for text in (*AWKWARD, *TAGS))
    rows = list(csv.DictReader(io.StringIO((awkward / "tables/learners.csv").read_text())))
    assert {row["told"] for row in rows} == {"<script>", "'=1+1", "a_b%"}
    written = (awkward / "tables/learners.tex").read_text()
    assert r"\textless{}script\textgreater{} & " in written
    assert r"a\_b\% tag=plain & a\_b\% & " in written
    for name in AWKWARD:
        assert set(Analysis(awkward, {"solver": name}).table("learners")["told"]) == {name}
    assert len(Analysis(awkward, {"solver.tag": TAGS[1]}).table("learners")) == 1


TEXTS = st.text(st.sampled_from("ab1 \\{}$&#^_%~<>|*[]()`!-+=@:\"',\n"), min_size=1).filter(
    str.strip
)


def table_of(text):
    columns = [Column("name", "Name"), Column("score", "Score", "interval")]
    return TableBlock(
        "t", "T", columns, [{"name": text, "score": Interval(-1234.5, -1300.0, -1200.0)}]
    )


@given(TEXTS)
def test_any_text_survives_csv(text):
    _, (name, *numbers) = csv.reader(io.StringIO(downloads.to_csv(table_of(text))))
    assert name in (text, f"'{text}")
    assert not name.lstrip().startswith(tuple("=+-@"))
    assert numbers == ["-1234.5", "-1300.0", "-1200.0"]


@given(TEXTS)
def test_any_text_survives_markdown(text):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    cells = [
        token
        for token in parser.parse(downloads.to_markdown(table_of(text)))
        if token.type == "inline"
    ]
    assert [[(part.type, part.content) for part in cell.children] for cell in cells[2:4]] == [
        [("text", " ".join(text.split()))],
        [("text", "-1,234 [-1,300, -1,200]")],
    ]


@given(TEXTS)
def test_no_text_leaves_a_special_character_in_latex(text):
    harmless = r"\\[#$%&_{}]|\\text[a-z]+\{\}|\{[\[*]?\}"
    assert not set(re.sub(harmless, "", latex.latex_text(text))) & set("\\{}$&#^_%~<>|[*\n")


@pytest.mark.parametrize(
    ("value", "style", "text", "written"),
    [
        (Interval(2999.4, 2860.0, 3138.8), "mean", "2,999 ± 139", r"$2{,}999 \pm 139$"),
        (Interval(0.5, 0.25, 0.75), "rate", "50.0% [25.0, 75.0]", r"$50.0\%\ [25.0,\ 75.0]$"),
        (Interval(1.23456, float("nan"), float("nan")), "mean", "1.235", "$1.235$"),
        (3.5e-7, "number", "3.5e-07", r"$3.5\times 10^{-7}$"),
        (2**63 - 1, "number", "9,223,372,036,854,775,807", "{,}775{,}807$"),
        (1e-9, "p", "< 0.0001", "$< 0.0001$"),
    ],
)
def test_numbers_as_a_paper_writes_them(value, style, text, written):
    assert exports.shown(value, style) == text
    assert written in latex.to_latex(
        TableBlock("t", "T", [Column("x", "X", style)], [{"x": value}])
    )
