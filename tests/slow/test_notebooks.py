"""Sweeps from the cells of a real Jupyter kernel."""

import nbformat
from nbclient import NotebookClient

CELL = """
import time
import plansweep

SCALE = {scale}

def trial(lr, seed):
    time.sleep(0.05)
    return {{"loss": SCALE * lr + seed}}
"""
SWEEP = "plansweep.sweep(trial, {{'lr': [1, 2]}}, seeds=3, cluster={!r})"


def outputs(*cells):
    """What each cell of a fresh kernel shows."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=120).execute()
    return [repr(cell.outputs) for cell in notebook.cells]


def test_an_edited_cell_is_recomputed_and_an_untouched_one_is_not():
    _, first = outputs(CELL.format(scale=1), SWEEP.format("local"))
    assert "6 to do" in first
    assert "loss ± 95%" in first
    assert "<table" in first
    assert "Warning" not in first, first
    inline = SWEEP.format("inline")
    *_, untouched, _, edited = outputs("1", CELL.format(scale=1), inline, "SCALE = 2", inline)
    assert "0 to do, 6 stored" in untouched
    assert "6 to do" in edited
    assert "Left out: 6 older rows" in edited
