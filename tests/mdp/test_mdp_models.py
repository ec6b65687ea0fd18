"""Building MDPs from arrays, tables, Gymnasium and maps."""

import contextlib
import io
import math
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from plansweep import InputError
from plansweep.problems.mdp import (
    from_matrices,
    from_rows,
    garnet,
    gymnasium_problem,
    mdp_from_ssp,
    read_mdp_table,
    ssp_from_mdp,
)
from plansweep.problems.ssp import grid_map
from plansweep.solvers.mdp import ModifiedPolicyIteration, PolicyIteration, ValueIteration
from plansweep.solvers.ssp import Dora, Evaluator, run_trial

from support import PUBLIC

SCRATCH = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
P = np.array([[[0.5, 0.5], [0.8, 0.2]], [[0, 1], [0.1, 0.9]]])
BY_TRANSITION = np.arange(8.0).reshape(2, 2, 2)


def test_every_form_gives_one_model():
    action, state, target = np.nonzero(P)
    by_pair = (P * BY_TRANSITION).sum(axis=2).T
    sparse = [scipy.sparse.coo_array(matrix) for matrix in P]
    columns = state, action, target, P[P > 0]
    for mdp in (
        from_matrices(P, BY_TRANSITION),
        from_matrices(P.tolist(), BY_TRANSITION.tolist()),
        from_matrices(sparse, by_pair),
        from_matrices(sparse, [scipy.sparse.csr_matrix(matrix) for matrix in BY_TRANSITION]),
        from_rows(*columns, BY_TRANSITION[P > 0]),
        from_rows(*columns, rewards=by_pair),
    ):
        assert mdp.transitions.toarray() == pytest.approx(P.transpose(1, 0, 2).reshape(4, 2))
        assert mdp.rewards == pytest.approx(by_pair)
    assert from_matrices(P, [1, 2]).rewards.tolist() == [[1, 1], [2, 2]]


def corrupted():
    matrix = scipy.sparse.csr_array(np.eye(2))
    matrix.indices[1] = 7
    return matrix


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: from_matrices(P * [1, 0.9], [0, 0]), "state 0 under 0 sum to 0.95, not 1"),
        (lambda: from_matrices([[[1 + 3e-8]]], [0]), "sum to 1.00000003"),
        (lambda: from_matrices([[[1, 0], [1.5, -0.5]]], [0, 0]), "state 1 under 0 has .* -0.5"),
        (lambda: from_matrices([[[np.nan]]], [0]), "has the probability nan"),
        (lambda: from_matrices(P, [0, np.inf], check=False), "not finite"),
        (lambda: from_matrices(P, BY_TRANSITION * np.nan, check=False), "must be finite"),
        (lambda: from_matrices([corrupted()], [0, 0], check=False), "not a well-formed"),
        (lambda: from_matrices(np.ones((3, 2, 3)), [0] * 3), "action, state, next state"),
        (lambda: from_matrices(P, [[1, 2, 3], [4, 5, 6]]), "rewards must be a 2 × 2"),
        (lambda: from_matrices(P, [0, 0], available=[[1, 0], [0, 0]]), "state 1 has no available"),
        (lambda: from_matrices(P, [0, 0], start=2), "start must be"),
        (lambda: from_rows([0], [0], [1], [1], [0]), "state 1 has no available"),
        (lambda: from_rows([0, 0], [0, 0], [0, 0], [2, -1], [0, 0]), "the probability -1"),
        (lambda: from_rows([0.5], [0], [0], [1], [0]), "state must hold whole numbers"),
        (lambda: from_rows([10**12], [0], [0], [1], [0]), "is past"),
        (lambda: garnet(states=10**9), "past the limit"),
    ],
)
def test_a_bad_model_is_explained(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_garnets_are_seeded_with_distinct_and_even_successors():
    mdp = garnet(states=6, actions=3000, successors=4, seed=1)
    dense = mdp.transitions.toarray()
    assert ((dense > 0).sum(axis=1) == 4).all()
    assert dense.mean(axis=0) == pytest.approx(1 / 6, abs=0.01)
    assert np.array_equal(garnet(seed=1).rewards, garnet(seed=1).rewards)
    assert not np.array_equal(garnet(seed=1).rewards, garnet(seed=2).rewards)


TABLE = """\
state,action,next_state,probability,reward
new,run,new,0.75,10
new,run,NA,0.25,7.5
NA,run,NA,1,-1.5
NA,repair,new,1,-20
"""
FRAME = pd.read_csv(io.StringIO(TABLE), keep_default_na=False)


def read(content, **options):
    Path("model.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_mdp_table("model.csv", gamma=0.9, **options)


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.encode("utf-8-sig"),
        FRAME[FRAME.columns[::-1]].rename(columns=str.upper).to_csv(index=False),
        "Machine maintenance\n" + TABLE.replace("\n", "\n\n"),
        FRAME.to_parquet(),
    ],
    ids=range(6),
)
def test_a_table_as_people_save_it(content):
    mdp = read(content)
    solution = PolicyIteration().solve(mdp)
    assert (mdp.states, mdp.actions) == (["new", "NA"], ["run", "repair"])
    assert solution.values == pytest.approx(
        np.linalg.solve([[0.325, -0.225], [-0.9, 1]], [9.375, -20])
    )
    assert solution.policy.tolist() == [0, 1]


def test_numbered_states_keep_their_numbers_and_float32_thirds_pass():
    table = [(s, 0, to, 1 / 3, s) for s in (10, 2, 1) for to in (1, 2, 10)]
    frame = pd.DataFrame(table, columns=FRAME.columns).astype({"probability": "float32"})
    mdp = read(frame.to_parquet(), start=10)
    assert (mdp.states, mdp.start.tolist()) == (["1", "2", "10"], [0, 0, 1])
    assert mdp.rewards.ravel() == pytest.approx([1, 2, 10])


def test_a_bad_table_names_its_line():
    with pytest.raises(InputError, match=r"line 5: .* state 'NA' under 'repair' sum to 0\.9,"):
        read(TABLE.replace("new,1,", "new,0.9,"))
    with pytest.raises(InputError, match="line 5: the state 'sold' has no rows"):
        read(TABLE.replace("repair,new", "repair,sold"))


def test_a_table_with_a_goal_can_be_solved_and_played():
    mdp = read(TABLE.replace("repair,new", "repair,sold"), goal="sold")
    assert PolicyIteration(gamma=1).solve(mdp).values == pytest.approx([17.5, -20, 0])
    assert Evaluator(ssp_from_mdp(mdp)).optimal_cost == pytest.approx(4 * 0.25 + 21)


@SCRATCH
@given(st.integers(0, len(TABLE)), st.integers(0, 6), st.text(',;."\n-/e0N', max_size=4))
def test_any_typo_gives_a_sound_model_or_an_input_error(position, deleted, typed):
    with contextlib.suppress(InputError):
        mdp = read(TABLE[:position] + typed + TABLE[position + deleted :])
        assert mdp.transitions.sum(axis=1) == pytest.approx(mdp.available.ravel().astype(float))


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "Taxi"])
def test_gymnasium_against_plain_sweeps(name, gamma):
    name = max(known for known in gymnasium.registry if known.startswith(name))
    table = gymnasium.make(name).unwrapped.P
    values = np.zeros(len(table))
    for _ in range(1500 if "Lake" in name else 200 if gamma < 1 else 30):
        values = [
            max(
                sum(p * (r + gamma * values[to] * (not over)) for p, to, r, over in outcomes)
                for outcomes in table[state].values()
            )
            for state in table
        ]
    for method in ValueIteration, PolicyIteration, ModifiedPolicyIteration:
        solution = method().solve(gymnasium_problem(env=name, gamma=gamma))
        assert solution.converged
        assert solution.values == pytest.approx(values, abs=1.1e-6)


def test_the_lakes_holes_are_crashes():
    facts = Evaluator(ssp_from_mdp(gymnasium_problem(options={"is_slippery": False}))).facts
    assert (facts["states"], facts["success_rate"]) == (13, 1)
    assert facts["optimal_cost"] == 5 + 0.25


MAP = "type octile\nheight 3\nwidth 5\nmap\n..@.T\n.G@S.\n....W\n"


def on_map(text=MAP, **options):
    Path("small.map").write_text(text, newline="")
    return grid_map("small.map", **options)


def route_length(model):
    return -ModifiedPolicyIteration().solve(mdp_from_ssp(model)).start_value


def test_routes_cut_no_corners_and_enter_no_water():
    ends = {"start": [0, 0], "goal": [4, 1]}
    assert route_length(on_map(**ends)) == pytest.approx(5 + math.sqrt(2))
    assert route_length(on_map(**ends, moves=4)) == pytest.approx(7)
    assert route_length(on_map(MAP.replace("\n", "\r\n\r\n").lower(), **ends, moves=4)) == 7
    assert (4, 2) not in on_map(**ends).numbering
    assert route_length(on_map(start=[4, 2], goal=[4, 1])) == pytest.approx(1)
    assert Evaluator(on_map(**ends, eps=0.9)).facts["success_rate"] > 0.95


def test_a_slip_veers_or_stays():
    model = on_map(start=[0, 0], goal=[4, 1], moves=4, eps=0.2)
    pair = model.index((0, 0)), model.actions.index("east")
    assert model.successors[pair].tolist() == [model.index(c) for c in [(1, 0), (0, 1), (0, 0)]]
    assert model.probabilities[pair] == pytest.approx([0.8, 0.1, 0.1])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (MAP, {"start": [2, 0]}, r"start \(2, 0\) is not a free cell"),
        (MAP, {"goal": [9, 0]}, r"goal \(9, 0\) is not a free cell"),
        (MAP, {"goal": [4, 2]}, "cannot be reached"),
        (MAP, {"goal": None}, "either a start and a goal"),
        (MAP, {"moves": 6}, "moves must be 4 or 8"),
        (MAP.replace("S.", "S"), {}, "line 6: the row has 4 cells, not 5"),
        (MAP.replace("G", "?"), {}, r"line 6: '\?' is not one of"),
        (MAP.replace("height 3", "height 1000000000"), {}, "but has 3 rows"),
        ("", {}, "must begin with"),
        (MAP, {"start": None, "goal": None, "scenario": "a.scen", "index": 2}, "from 0 to 1"),
        (MAP, {"start": None, "goal": None, "scenario": "a.scen", "index": 1}, "of 9 × 9"),
    ],
)
def test_a_bad_map_is_explained(text, options, message):
    Path("a.scen").write_text("version 1\n0 small.map 5 3 0 0 4 1 6.4\n0 b.map 9 9 0 0 1 1 1.4\n")
    with pytest.raises(InputError, match=message):
        on_map(text, **{"start": [0, 0], "goal": [4, 1]} | options)


@SCRATCH
@given(st.integers(0, len(MAP)), st.integers(0, 3), st.text(".@W 1\n", max_size=3))
def test_any_typo_in_a_map_gives_a_model_or_an_input_error(position, deleted, typed):
    with contextlib.suppress(InputError):
        model = on_map(
            MAP[:position] + typed + MAP[position + deleted :], start=[0, 0], goal=[4, 1]
        )
        assert 4 <= route_length(model) <= 8


MAPS = PUBLIC / "maps"
SCENARIOS = sorted(MAPS.glob("*.scen"))


@pytest.mark.skipif(not SCENARIOS, reason="Set PLANSWEEP_PUBLIC to a folder that holds maps/.")
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda path: path.stem)
def test_published_route_lengths(scenario):
    lines = [line.split() for line in scenario.read_text().splitlines()[1:]]
    for index in range(len(lines) - 1, 0, -len(lines) // (1 if "512" in scenario.name else 4)):
        model = grid_map(MAPS / Path(lines[index][1]).name, scenario=scenario, index=index)
        assert route_length(model) == pytest.approx(float(lines[index][8]), abs=1e-4)
    if scenario.name.startswith("warehouse"):
        assert Evaluator(model).optimal_cost == pytest.approx(float(lines[index][8]))
        assert set(run_trial(model, Dora(), episodes=3, seed=0).episodes["outcome"]) == {"goal"}
