"""The filter against enumeration, sampling against its probabilities, and mazes."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from plansweep import ImpossibleObservationError, InputError
from plansweep.problems.pomdp import Pomdp, maze, pomdp_from_matrices, tiger
from plansweep.solvers.mdp import PolicyIteration
from plansweep.solvers.pomdp import BayesFilter, Evaluator, Qmdp, Random, entropy, run_trial


def sparse_rows(rng, *shape):
    rows = rng.random(shape) * (rng.random(shape) < 0.6)
    rows[..., 0] += rows.sum(axis=-1) == 0
    return rows / rows.sum(axis=-1, keepdims=True)


def drawn(text, **options):
    Path("maze.txt").write_bytes(text.encode())
    return maze("maze.txt", **options)


@given(st.integers(0, 2**32))
def test_the_filter_matches_a_sum_over_all_paths(seed):
    rng = np.random.default_rng(seed)
    moves, sensor, prior = sparse_rows(rng, 2, 4, 4), sparse_rows(rng, 2, 4, 3), sparse_rows(rng, 4)
    bayes = BayesFilter(pomdp_from_matrices(moves, sensor, np.zeros(4), start=prior))
    history, belief = rng.integers([2, 3], size=(3, 2)).tolist(), bayes.start()
    for length, (action, observation) in enumerate(history, 1):
        joint = np.zeros(4)
        for path in itertools.product(range(4), repeat=length + 1):
            steps = zip(history, path, path[1:], strict=False)
            chances = (moves[a, s, t] * sensor[a, t, o] for (a, o), s, t in steps)
            joint[path[-1]] += prior[path[0]] * math.prod(chances)
        if not joint.any():
            with pytest.raises(ImpossibleObservationError, match="is impossible after"):
                bayes.update(belief, action, observation)
            return
        belief = bayes.update(belief, action, observation)
        assert belief == pytest.approx(joint / joint.sum(), abs=1e-14)


def test_the_filter_takes_names():
    bayes = BayesFilter(tiger())
    assert bayes.update(bayes.start(), "listen", "hear-left") == pytest.approx([0.85, 0.15])
    with pytest.raises(InputError, match="no action named 'wait'"):
        bayes.update(bayes.start(), "wait", 0)


def test_outcomes_are_drawn_with_their_probabilities():
    rng = np.random.default_rng(0)
    moves, sensor = sparse_rows(rng, 2, 7, 7), sparse_rows(rng, 2, 7, 5)
    model = pomdp_from_matrices(moves, sensor, np.zeros(7))
    steps = run_trial(model, Random(), seed=0, max_steps=200_000).steps
    counts = np.zeros((2, 7, 7, 5))
    outcomes = steps["action"][:-1], steps["state"][:-1], steps["state"][1:]
    np.add.at(counts, (*outcomes, steps["observation"][:-1]), 1)
    expected = counts.sum(axis=(2, 3), keepdims=True) * moves[..., None] * sensor[:, None]
    assert not counts[expected == 0].any()
    assert stats.chisquare(counts[expected > 0], expected[expected > 0], ddof=13).pvalue > 0.001


def test_eight_matching_cells_give_an_entropy_of_ln_8():
    model = drawn("....S....G")
    assert entropy(BayesFilter(model).start("N-S-")) == pytest.approx(math.log(8))
    trial = run_trial(model, Qmdp(), seed=3)
    assert (trial.steps["entropy"][0], trial.steps["support"][0]) == (pytest.approx(math.log(8)), 8)
    # Each step east that does not end the episode rules out one more cell.
    assert trial.steps["support"].tolist() == [8, 7, 6, 5, 4]
    (episode,) = trial.episodes
    assert (episode["outcome"], episode["reward"], episode["excess_steps"]) == ("goal", 15, 0)
    assert episode["discounted_return"] == pytest.approx(20 * 0.95**4 - (1 - 0.95**5) / 0.05)
    with pytest.raises(ImpossibleObservationError):
        BayesFilter(model).start("----")


def test_slip_and_noise():
    model = drawn("..\n.G", slip=0.2, noise=0.1)
    east_from_the_corner = model.mdp.transitions.toarray()[1]
    assert east_from_the_corner == pytest.approx([0.1, 0.8, 0.1, 0])
    assert model.mdp.endings[1, 2] == pytest.approx([0.8, 0])
    assert model.mdp.rewards[1, 2] == pytest.approx(0.8 * 20 - 1)
    readings = dict(zip(model.observations, model.first_reading.toarray()[0], strict=True))
    assert (readings["N--W"], readings["N---"]) == pytest.approx((0.9**4, 0.9**3 * 0.1))


def test_the_bounds_of_tiger_and_of_a_known_start():
    facts = Evaluator(tiger()).facts
    assert (facts["lower_bound"], facts["upper_bound"]) == pytest.approx((-20, -1 + 0.95 * 200))
    best = PolicyIteration().solve(maze(start=[6, 6], fully_observed=True)).start_value
    assert best == pytest.approx(20 * 0.95**12 - (1 - 0.95**13) / 0.05)
    assert Evaluator(maze(start=[6, 6])).upper_bound == pytest.approx(best)
    assert Evaluator(tiger(gamma=1)).facts["upper_bound"] is None


@given(st.integers(1, 8), st.integers(0, 2**32))
def test_a_generated_maze_without_loops_is_a_tree(rooms, seed):
    model = maze(size=2 * rooms + 1, maze_seed=seed, loops=0)
    assert model.n_states == 2 * (rooms + 1) ** 2 - 1
    assert np.isfinite(model.route_lengths).all()
    assert model.mdp.states == maze(size=2 * rooms + 1, maze_seed=seed, loops=0).mdp.states


def test_a_drawing_as_people_save_it():
    assert drawn("\ufeff\r\n  s.#  \r\n\r\n  ..g\r\n").mdp.states == drawn("S.#\n..G").mdp.states


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "has no goal"),
        ("G", {}, "no free cell"),
        ("My maze\n.G", {}, "line 1: ' ' is not #"),
        ("..G\n..", {}, "line 2: the row has 2 cells"),
        ("SSG", {}, "2 starts"),
        (".#.G", {}, r"no route leads from the cell \(0, 0\)"),
        ("." * 2000 + "G", {}, "past the limit"),
        ("..G", {"start": [2, 0]}, r"start \(2, 0\) is not a free cell"),
        ("..G", {"size": 5}, "cannot go with a path"),
        ("..G", {"maze_seed": 5}, "needs a size"),
    ],
)
def test_bad_mazes(text, options, message):
    with pytest.raises(InputError, match=message):
        drawn(text, **options)


def test_bad_models():
    mdp = tiger().mdp
    with pytest.raises(InputError, match=r"'tiger-left' under 'listen' sum to 0\.8"):
        Pomdp(mdp=mdp, sensor=np.full((6, 2), 0.4))
    with pytest.raises(InputError, match="must have 6 rows"):
        Pomdp(mdp=mdp, sensor=np.eye(2))
    with pytest.raises(InputError, match="which the prior rules out"):
        Pomdp(mdp=maze().mdp, sensor=maze().sensor, true_start=32)
