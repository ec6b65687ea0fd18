"""The files of `figures/`: a PDF of every figure under every menu, and their captions in LaTeX."""

from collections.abc import Collection
from typing import Any

from plansweep.dashboards.blocks import Figure
from plansweep.dashboards.contents import sections, walk
from plansweep.dashboards.paper.latex import latex_text
from plansweep.dashboards.trail import Trail
from plansweep.errors import InputError
from plansweep.sweeps.results.scores import Scores
from plansweep.sweeps.terminal import tracked

FIGURES = "figures"
_MOST_FIGURES = 2000


def figure_files(scores: Scores, printer: Any, only: Collection[str]) -> dict[str, bytes]:
    """Each file's content by its name. `only` names the figures that are wanted, if not all are."""
    figures = list(_figures(scores, only).items())
    files = {
        f"{FIGURES}/{stem}.pdf": printer.pdf(figure)
        for stem, figure in tracked(figures, "Drawing", "figures")
    }
    floats = (
        f"\\begin{{figure}}\n\\centering\n\\includegraphics{{{FIGURES}/{stem}.pdf}}\n"
        f"\\caption{{{latex_text(figure.origin.full_caption(figure))}}}\n\\end{{figure}}\n"
        for stem, figure in figures
    )
    return files | {f"{FIGURES}/figures.tex": "\n".join(floats).encode()}


def _figures(scores: Scores, only: Collection[str]) -> dict[str, Figure]:
    found: dict[str, Figure] = {}
    names: dict[str, None] = {}
    for section in sections(scores):
        top = Trail.of(scores, section.kind)
        for block, _ in walk(section.blocks(scores), top, lambda choice: choice.options):
            if not isinstance(block, Figure):
                continue
            names[block.name], stem = None, block.origin.stem
            if block.name in (only or names):
                found[f"{stem}_{len(found)}" if stem in found else stem] = block
            if len(found) > _MOST_FIGURES:
                raise InputError(
                    f"This report has over {_MOST_FIGURES:,} figures. Filter it, or name those "
                    "that you want, as in --only regret,pareto."
                )
    if unknown := set(only) - names.keys():
        raise InputError(f"There is no figure {min(unknown)} here, only: {', '.join(names)}.")
    return found
