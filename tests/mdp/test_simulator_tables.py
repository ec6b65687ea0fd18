"""Racetracks, and simulators as tables."""

import collections
import contextlib
import dataclasses
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from plansweep import InputError
from plansweep.problems.simulators import CRASHED, Simulator, racetrack
from plansweep.problems.simulators.draws import new_stream, uniform
from plansweep.problems.simulators.tracks.files import FINISH, ROAD, WALL
from plansweep.solvers.mdp import Lrtdp, ModifiedPolicyIteration
from plansweep.solvers.ssp import Evaluator
from plansweep.solvers.tabulation import ssp_of, table_of

from support import public_file

BEND = "discount 1.0\nerrorProbability 0.2\n---\n@@@@@@\n@s   @\n@s @ @\n@@@f @\n@@@@@@\n"


def track(text=BEND, **options):
    Path("a.racetrack").write_bytes(text.encode())
    return racetrack("a.racetrack", **options)


def value(simulator):
    return ModifiedPolicyIteration().solve(table_of(simulator)).start_value


def test_a_straight_by_hand():
    """After one good push, a second reaches the finish, and a lost one coasts to a cell short."""
    assert value(track("errorProbability 0.1\n---\ns f")) == pytest.approx(-(1 / 0.9 + 1))
    assert value(track("errorProbability 0.5\n---\ns     f", slip=0)) == pytest.approx(-3)


@given(st.integers(0, 10**6), st.integers(-6, 6), st.integers(-6, 6))
def test_a_car_passes_the_cells_whose_interior_its_segment_crosses(seed, vx, vy):
    rules = racetrack().dynamics
    rules.cells = np.random.default_rng(seed).choice(
        [WALL, FINISH, ROAD], (15, 15), p=[0.1, 0.1, 0.8]
    )
    # These times fall on no cell's edge, and between any two crossings of one.
    steps = 2 * max(abs(vx), 1) * max(abs(vy), 1)
    times = [Fraction(2 * k + 1, 2 * steps) for k in range(steps)]
    passed = [(round(6 + vx * t), round(6 + vy * t)) for t in times]
    kinds = [rules.cells[y + 1, x + 1] for x, y in passed if (x, y) != (6, 6)]
    car, met = rules.drive((6, 6, vx, vy), 4, 4)
    assert met == next((kind for kind in kinds if kind != ROAD), ROAD)
    assert met != ROAD or car == (6 + vx, 6 + vy, vx, vy)


@pytest.mark.parametrize("wind", [False, True])
def test_steps_agree_in_distribution_with_the_table_compiled_or_not(wind):
    simulator, stream = track(wind=wind, slip=0.5), new_stream(1)
    mdp, plain = table_of(simulator), table_of(dataclasses.replace(simulator, compiled=False))
    assert mdp.states == plain.states
    assert np.array_equal(mdp.transitions.toarray(), plain.transitions.toarray())
    assert (mdp.states[:2], mdp.start[:2].tolist()) == ([(1, 1, 0, 0), (1, 2, 0, 0)], [0.5, 0.5])
    for state, action in [((1, 1, 0, 0), 5), ((4, 2, 0, 1), 3), ((2, 1, 1, 0), 8)]:
        steps = (simulator.dynamics.step(state, action, stream) for _ in range(2000))
        seen = collections.Counter(None if ended else reached for reached, _, ended in steps)
        number = mdp.states.index(state)
        chances = [
            *mdp.transitions[[number * 9 + action]].toarray()[0],
            mdp.endings[number, action, 0],
        ]
        assert [seen[s] / 2000 for s in [*mdp.states, None]] == pytest.approx(chances, abs=0.04)


@pytest.mark.parametrize(
    ("name", "states", "cost"),
    [
        ("small-b", 9274, 13.266056),
        ("large-b", 21613, 23.251182),
        ("large-ring", 30293, 16.167757),
    ],
)
def test_zmdps_tracks(name, states, cost):
    """ZMDP counts three states more: one before the start, one after a crash, and the finish."""
    simulator = racetrack(public_file("racetrack", f"{name}.racetrack"))
    mdp, found = table_of(simulator), Lrtdp(epsilon=1e-3).solve(simulator)
    assert ModifiedPolicyIteration().solve(mdp).start_value == pytest.approx(-cost, abs=2e-6)
    assert found.lower_bound - 1e-6 <= -cost <= found.upper_bound + 1e-6 <= found.lower_bound + 1e-3
    assert found.expanded_states < mdp.n_states == states


def test_learners_have_the_same_optimum_though_the_start_is_drawn():
    model = ssp_of(simulator := track())
    assert Evaluator(model).optimal_cost == pytest.approx(-value(simulator))
    assert model.successors[model.start, 0, :2].tolist() == [
        model.index((1, y, 0, 0)) for y in (1, 2)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\N{ZERO WIDTH NO-BREAK SPACE}" + BEND.replace("\n", "\r\n"),
        "# A bend.\n"
        + BEND.replace("\n", "\n\n").replace("errorProbability 0.2", "ERRORPROBABILITY: 0,2"),
        BEND.replace("\n", "  \n"),
        BEND.replace("@\n", "\n").replace("@", "*") + "   \n",
    ],
)
def test_a_track_as_people_save_it(text):
    assert value(track(text)) == value(track())
    assert len(track(text).layout.x) == 9


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("---\n", "", "needs a line of dashes"),
        ("0.2", "2", "line 2: errorProbability must be a number from 0 to 1"),
        ("errorProbability", "errorProb", "line 2: .* The keys are"),
        ("errorProbability 0.2\n", "", "slip must be given"),
        ("@s", "@S", "has no start"),
        ("@s   @", "@s\t@", r"line 5: '\\t' looks like track"),
        ("@@@f @", "@@@@@@\n@@@f@@", "walls part every start from every finish"),
        ("@@@f @", "f" * 300_000, "past the limit"),
    ],
    ids=range(8),
)
def test_a_bad_track_is_explained(old, new, message):
    with pytest.raises(InputError, match=message):
        track(BEND.replace(old, new))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(BEND)), st.integers(0, 4), st.text("@sf -1.\n", max_size=3))
def test_any_typo_gives_a_track_or_an_input_error(position, deleted, typed):
    with contextlib.suppress(InputError):
        assert value(track(BEND[:position] + typed + BEND[position + deleted :])) <= -1


class Ledge:
    """Step towards 3, or from 0 alone leap there, and perhaps fall."""

    chances = (0.75, 0.25)

    def start(self, stream):
        return 0

    def legal(self, state, action):
        return action == 0 or state == 0

    def outcomes(self, state, action):
        if action == 0:
            return [(1.0, state + 1, -1.0, state == 2)]
        return [(self.chances[0], 3, -1.0, True), (self.chances[1], state, -11.0, CRASHED)]

    def step(self, state, action, stream):
        listed = self.outcomes(state, action)
        return listed[int(uniform(stream) >= listed[0][0])][1:]


def test_a_users_simulator_with_illegal_actions_and_crashes():
    simulator = Simulator(Ledge(), actions=["step", "leap"])
    mdp = table_of(simulator)
    assert (mdp.states, mdp.available[:, 1].tolist()) == ([0, 1, 2], [True, False, False])
    assert (mdp.rewards[0, 1], mdp.endings[0, 1].tolist()) == (-3.5, [0.75, 0.25])
    assert value(simulator) == Lrtdp().solve(simulator).start_value == -3
    assert Evaluator(ssp_of(simulator)).optimal_cost == 3


def test_a_hidden_state_gives_a_pomdp():
    class Foggy(Ledge):
        def step(self, state, action, stream):
            return *super().step(state, action, stream), 0

        def likelihood(self, state, action, observation):
            return [1 - state / 4, state / 4][observation]

    pomdp = table_of(Simulator(Foggy(), actions=2, observations=["far", "near"]))
    assert pomdp.sensor.toarray()[[2, 4], 1].tolist() == [0.25, 0.5]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"chances": (0.75, 0.2)}, r"sum to 1 .* the state 0 and the action 1 it gave \[\(0.75"),
        ({"chances": (1.5, -0.5)}, "sum to 1"),
        ({"outcomes": lambda self, s, a: [(1.0, s)], "step": lambda *_: (0, 0, True)}, "must list"),
        ({"outcomes": None}, r"without a method outcomes\(state, action\)"),
        ({"start": lambda self, stream: int(uniform(stream) * 2)}, r"needs a method starts\(\)"),
        ({"starts": lambda self: [(0.5, 0)]}, r"starts\(\) must"),
        ({"outcomes": lambda self, s, a: [(1.0, s + 1, -1.0, False)]}, "more than 100 states"),
    ],
)
def test_a_simulator_that_gives_no_table_is_told_why(members, message, monkeypatch):
    monkeypatch.setattr("plansweep.solvers.tabulation.envelope.MAX_PYTHON_STATES", 100)
    monkeypatch.setattr("plansweep.solvers.tabulation.envelope._FIRST_PAIRS", 4)
    dynamics = type("Changed", (Ledge,), {"step": lambda *_: (0, 0.0, True)} | members)()
    with pytest.raises(InputError, match=message):
        table_of(Simulator(dynamics, actions=2))


def test_the_table_is_the_same_when_its_arrays_must_grow(monkeypatch):
    roomy = table_of(track())
    monkeypatch.setattr("plansweep.solvers.tabulation.envelope._FIRST_PAIRS", 1)
    cramped = table_of(track())
    assert cramped.states == roomy.states
    assert np.array_equal(cramped.transitions.toarray(), roomy.transitions.toarray())
