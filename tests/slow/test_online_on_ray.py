"""Online planners give the same rows in other processes."""

import pandas as pd

import plansweep

from support import without_circumstances

SWEEP = "problem=light_dark solver=pomcp solver.sims=50 seeds=6"


def test_rows_are_the_same_inline_and_on_ray():
    inline = plansweep.run(f"{SWEEP} cluster=inline out=inline")
    on_ray = plansweep.run(f"{SWEEP} cluster.workers=2 out=ray")
    for table in "trials", "episodes", "steps", "problems":
        pd.testing.assert_frame_equal(*(without_circumstances(r[table]) for r in (inline, on_ray)))


def test_check_passes_a_timed_cell(cli):
    status, printed = cli("check", "problem=light_dark", "solver=pomcp", "solver.seconds=0.002")
    assert (status, "passed" in printed) == (0, True), printed
