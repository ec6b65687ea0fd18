"""Tables and figures go through LaTeX into an article, and nothing spills out of its text."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from sample_folders import TWO_SLIPS, awkward_sweep, sweep, whole_sweep

from plansweep.dashboards import Analysis, write_report
from plansweep.dashboards.blocks import Column, Figure, TableBlock
from plansweep.dashboards.contents import sections, summary_tables, walk
from plansweep.dashboards.paper import printer
from plansweep.dashboards.paper.latex import to_latex
from plansweep.dashboards.trail import Trail
from plansweep.sweeps.results.scores import open_scores
from plansweep.sweeps.results.stats import Interval

needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdffonts")),
    reason="pdflatex or Poppler is not on PATH, so nothing was compiled",
)


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    """One of each table and figure, of every kind of job and of awkward names."""
    every, awkward = (tmp_path_factory.mktemp(name) / "results" for name in ("every", "awkward"))
    whole_sweep(every)
    awkward_sweep(awkward)
    found = {}
    for out in every, awkward:
        scores = open_scores(out)
        found |= {(out, name): build() for name, build in summary_tables(scores).items()}
        for section in sections(scores, single_trials=out == every):
            for block, _ in walk(section.blocks(scores), Trail.of(scores, section.kind), ends):
                if isinstance(block, Figure | TableBlock):
                    found[out, block.name, type(block)] = block
    return list(found.values())


def ends(choice):
    first, *others = choice.options
    return [first, *others[-1:]] if choice.name in ("problem", "sweep") else [first]


def output_of(*command):
    return subprocess.run(command, capture_output=True, errors="replace", check=False).stdout


def compiled(body, packages="booktabs"):
    """The text of an article, which must have no error and nothing too wide or too tall."""
    source = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"
    Path("paper.tex").write_text(f"{source}\n{body}\n\\end{{document}}")
    log = output_of("pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex")
    assert re.findall(r"^(?:!|Overfull).*\n.*", log, re.MULTILINE) == []
    return output_of("pdftotext", "paper.pdf", "-")


@needs_latex
def test_every_table_fits_an_article(blocks):
    tables = [block for block in blocks if isinstance(block, TableBlock)]
    assert len(tables) > 30
    text = compiled("\n\n".join(map(to_latex, tables)))
    assert all(word in text for word in ("Cumulative", "PROVED", "<script>", "=1+1"))


@needs_latex
def test_long_wide_and_greek_tables_fit_too():
    rng = np.random.default_rng(0)
    keys = [f"metric{index}" for index in range(9)]
    rows = [
        {
            "problem": f"map {row // 60} " + "W" * 90,
            "solver": f"λ-DORA {'M' * row} --x",
            "_best": keys,
        }
        | {key: Interval(*-(10 ** rng.uniform(-9, 9)) * np.array([1, 1.1, 0.9])) for key in keys}
        for row in range(90)
    ]
    columns = [Column("problem", "Problem"), Column("solver", "Solver")]
    columns += [Column(key, key * 5, "interval") for key in keys]
    assert "λ-DORA" in compiled(to_latex(TableBlock("t", "T", columns, rows)))


def test_every_figure_has_legible_type_that_stays_on_its_page(blocks):
    figures = [block for block in blocks if isinstance(block, Figure)]
    assert len(figures) > 40
    for figure in figures:
        page = printer(3.25).draw(figure)
        FigureCanvasAgg(page).draw()
        box = page.get_tightbbox()
        assert page.get_figwidth() == 3.25
        assert (box.x0 > -0.02, box.x1 < 3.27) == (True, True), figure.origin.stem
        assert (box.y0 > -0.02, box.y1 < page.get_figheight() + 0.02) == (True, True)
        assert min(text.get_fontsize() for text in page.findobj(Text) if text.get_text()) >= 7
        assert page.axes[0].has_data()


@needs_latex
def test_the_command_writes_vector_figures_that_an_article_takes(cli, monkeypatch):
    sweep("results", *TWO_SLIPS)
    names = ["--name", "ced", "Greedy", "--only", "regret,policy"]
    assert cli("report", "results", "--figures", "pdf", *names)[0] == 0
    monkeypatch.chdir("results")
    pdfs = sorted(Path("figures").glob("*.pdf"))
    assert [path.stem for path in pdfs][-2:] == [f"regret_warehouse-eps-0.{n}" for n in (1, 2)]
    assert len(pdfs) == 6
    for path in pdfs[0], pdfs[-1]:
        assert "Type 3" not in output_of("pdffonts", path)
        assert len(output_of("pdfimages", "-list", path).splitlines()) == 2
        assert re.search(r"Page size: +234 x", output_of("pdfinfo", path))
    text = compiled(r"\input{figures/figures.tex}", "graphicx")
    assert all(words in text for words in ("Greedy", "Cumulative regret: warehouse eps=0.2"))

    before = pdfs[-1].read_bytes()
    write_report(".", names={"ced": "Greedy"}, figures="pdf", only="regret")
    assert (sorted(Path("figures").glob("*.pdf")), pdfs[-1].read_bytes()) == (pdfs[-2:], before)
    analysis = Analysis(".")
    lines = [trace.y for trace in analysis.figure("regret").data if trace.showlegend]
    drawn = [line.get_ydata() for line in analysis.paper_figure("regret").axes[0].lines]
    np.testing.assert_array_equal(drawn, lines)
