"""Discrete active inference beside pymdp's: python -m benchmarks.discrete [SECTION …]"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import cpu_seconds, headline, on_one_core, run_sections, table
from plansweep.problems.discrete import DiscreteModel, DiscreteProblem, read_aif_file

MODELS = Path(__file__).parents[1] / "tests" / "data" / "aif"
CASES = [
    ("cue_grid", 6),
    ("t_maze", 7),
    ("random_novelty", 6),
    *((f"random {seed}", 0) for seed in (101, 102, 103, 104)),
]


def random_problem(seed: int) -> DiscreteProblem:
    """Two or three factors of 3 to 12 states, and two or three modalities, all of them dense."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(3, 13, size=rng.integers(2, 4))
    controls = [rng.integers(2, 5), *rng.integers(1, 3, size=len(sizes) - 1)]
    seen = [sorted(rng.permutation(len(sizes))[: rng.integers(1, 3)].tolist()) for _ in sizes]

    def distributions(outcomes: int, *given: int) -> np.ndarray:
        return np.moveaxis(rng.dirichlet(np.ones(outcomes), size=given), -1, 0)

    A = [distributions(rng.integers(2, 9), *sizes[factors]) for factors in seen]
    B = [distributions(size, size, count) for size, count in zip(sizes, controls, strict=True)]
    model = DiscreteModel(A, B, [rng.normal(size=len(a)) for a in A], seen)
    return DiscreteProblem(model, [distributions(size) for size in sizes])


def problem_named(name: str) -> DiscreteProblem:
    kind, _, seed = name.partition(" ")
    return random_problem(int(seed)) if seed else read_aif_file(MODELS / f"{kind}.json")


def pymdp_scores(problem: DiscreteProblem, horizon: int) -> Callable[[], Any]:
    """pymdp's `infer_policies` under `jit`, in float64 as ours is."""
    import equinox
    import jax.numpy as jnp
    from pymdp.agent import Agent

    model = problem.model
    arrays = {name: getattr(model, name) for name in ("A", "B", "C", "pA", "pB")}
    agent = Agent(
        **{name: x and list(map(jnp.asarray, x)) for name, x in arrays.items()},
        A_dependencies=list(map(list, model.A_dependencies)),
        B_dependencies=list(map(list, model.B_dependencies)),
        policy_len=horizon,
        use_param_info_gain=model.pA is not None,
    )
    belief = [jnp.asarray(marginal)[None, None] for marginal in problem.belief]
    infer = equinox.filter_jit(lambda belief: agent.infer_policies(belief)[1][0])
    return lambda: -np.asarray(infer(belief))


def _warm(call: Callable[[], object]) -> float:
    return min(cpu_seconds(call) for _ in range(4))


def _side_by_side(name: str, horizon: int) -> tuple[int, int, list[float]]:
    from plansweep.solvers.efe import DiscreteSearch

    problem = problem_named(name)
    # pymdp holds every policy in memory, so the horizon is the longest with at most 100,000.
    horizon = horizon or int(5 / np.log10(len(problem.actions)))
    search, peer = DiscreteSearch(problem.model, horizon), pymdp_scores(problem, horizon)

    def every_score() -> Any:
        return search.evaluate(problem.belief, keep_scores=True).g

    assert np.allclose(every_score(), peer(), rtol=1e-9, atol=1e-9)
    calls = lambda: search.evaluate(problem.belief), every_score, peer
    return horizon, len(problem.actions) ** horizon, list(map(_warm, calls))


def every_plan() -> None:
    def row(name: str, horizon: int) -> list[str]:
        horizon, plans, (winner, kept, peer) = on_one_core(_side_by_side, name, horizon)
        case, (ours, theirs) = (
            f"{name}, H = {horizon}",
            (f"{t * 1e3:,.2f} ms" for t in (winner, peer)),
        )
        headline("Discrete search", case, ours, f"pymdp, {theirs}", peer / winner)
        ratios = (f"{peer / taken:,.0f}x" for taken in (winner, kept))
        return [case, f"{plans:,}", ours, f"{kept * 1e3:,.2f} ms", theirs, " / ".join(ratios)]

    headings = ["Model", "Plans", "The winner", "Keeping every score", "pymdp", "Ratios"]
    table(headings, (row(*case) for case in CASES))


def _merging_seconds(name: str, horizon: int) -> tuple[float, float, int]:
    from plansweep.solvers.efe import DiscreteSearch

    problem = problem_named(name)
    search = DiscreteSearch(problem.model, horizon, prune=True)
    cold = cpu_seconds(lambda: search.evaluate(problem.belief))
    warm = _warm(lambda: search.evaluate(problem.belief))
    return cold, warm, search.evaluate(problem.belief).step_evals


def merging() -> None:
    def row(name: str) -> list[str]:
        cold, warm, steps = on_one_core(_merging_seconds, name, 50)
        headline("Discrete search", f"{name}, H = 50, pruned", f"{warm:.3f} s")
        return [f"{name}, H = 50", f"{steps:,}", f"{cold:.2f} s", f"{warm:.3f} s"]

    table(["Model", "Step evaluations", "First call", "Warm"], map(row, ("cue_grid", "t_maze")))


SECTIONS = every_plan, merging

if __name__ == "__main__":
    run_sections(*SECTIONS)
