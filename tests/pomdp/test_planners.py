"""How the planners play, against known answers."""

import numpy as np
import pytest
from test_pomdp_files import SIZES

from plansweep import InputError
from plansweep.problems.pomdp import maze, pomdp_from_matrices, read_pomdp_file, tiger
from plansweep.solvers.online import PlannerSetup, world_of
from plansweep.solvers.pomdp import Evaluator, Pomcp, Qmdp, Random, run_trial

from support import public_file

TEXTBOOK = {"leaf": "rollout", "backup": "mean", "choice": "value"}


def player(model, planner, seed=0):
    return planner.player(PlannerSetup.new(world_of(model), 1000, seed))


def test_pomcp_listens_at_an_even_belief_and_opens_when_nearly_sure():
    pomcp = player(tiger(), Pomcp())
    for left, action, share in [(0.5, 0, 1), (0.85, 0, 1), (0.995, 2, 0.9), (0.005, 1, 0.9)]:
        played = np.array([pomcp.act(np.array([left, 1 - left]), -1) for _ in range(200)])
        assert np.mean(played == action) >= share
        assert set(played) <= {0, action}


@pytest.mark.slow
def test_pomcp_is_worth_at_least_17_on_tiger():
    """The rewards that its beliefs lead it to expect vary far less than the real ones."""
    model = tiger()
    steps = run_trial(model, Pomcp(), seed=0, episodes=300, keep_beliefs=True).steps
    expected = (steps["belief"] * model.mdp.rewards.T[steps["action"]]).sum(axis=1)
    returns = np.bincount(steps["episode"], expected * 0.95 ** steps["step"])
    error = returns.std() / np.sqrt(len(returns))
    assert 17 < returns.mean() - 2 * error < 19.372


def test_pomcp_leaves_the_shipped_maze_from_every_start():
    trial = run_trial(maze(), Pomcp(), seed=0, episodes=400, max_steps=30)
    assert len(set(trial.steps["state"][trial.steps["step"] == 0])) == maze().n_states - 1
    assert np.mean(trial.episodes["outcome"] == "goal") >= 0.99
    assert np.nanmin(trial.episodes["excess_steps"]) == 0


def exact_values(moves, sensor, rewards, belief, depth, last):
    """Each action's value, by expectimax over unnormalised beliefs."""
    values = belief @ rewards
    for a in range(len(moves)):
        reached = belief @ moves[a]
        deeper = (reached * chances for chances in sensor[a].T)
        values[a] += 0.9 * (
            sum(exact_values(moves, sensor, rewards, b, depth - 1, last).max() for b in deeper)
            if depth > 1
            else reached @ last
        )
    return values


@pytest.mark.parametrize("leaf", ["mdp", "rollout"])
@pytest.mark.parametrize("backup", ["best", "mean"])
def test_the_root_converges_to_expectimax(leaf, backup):
    rng = np.random.default_rng(4)
    moves, sensor = rng.dirichlet([0.3] * 4, (3, 4)), rng.dirichlet([0.3] * 2, (3, 4))
    rewards, belief = rng.random((4, 3)), np.array([0.1, 0.2, 0.3, 0.4])
    model = pomdp_from_matrices(moves, sensor, rewards, gamma=0.9)
    last = Evaluator(model).q_values.max(axis=1) * (leaf == "mdp")
    exact = exact_values(moves, sensor, rewards, belief, 3, last)
    pomcp = player(model, Pomcp(sims=400_000, depth=3, leaf=leaf, backup=backup))
    action = pomcp.act(belief, -1)
    edge = pomcp.decider.tree.edges[0, action]
    value = edge["prior"] / 400_000 + edge["mean"] + belief @ last
    assert (action, value) == (exact.argmax(), pytest.approx(exact.max(), abs=0.015))


def test_pomcp_pays_for_information_where_qmdp_does_not():
    model = Evaluator(read_pomdp_file(public_file("pomdp", "light_maze.POMDP")))
    pomcp, qmdp = (run_trial(model, p, seed=0, episodes=40, max_steps=8) for p in (Pomcp(), Qmdp()))
    assert pomcp.episodes["discounted_return"] == pytest.approx(0.95**3)
    assert qmdp.episodes["discounted_return"].mean() < 0.4


@pytest.mark.parametrize("name", [name for name, size in SIZES.items() if size[2]])
def test_no_planner_beats_the_upper_bound(name):
    evaluator = Evaluator(read_pomdp_file(public_file("pomdp", name)))
    for planner in Pomcp(sims=50), Pomcp(sims=20, **TEXTBOOK), Qmdp(), Random():
        returns = run_trial(evaluator, planner, seed=1, episodes=40).episodes["discounted_return"]
        assert np.isfinite(returns).all()
        if (bound := evaluator.upper_bound) is not None:
            assert evaluator.lower_bound <= bound + 1e-6
            assert returns.mean() - 3 * returns.std() / np.sqrt(40) <= bound + 1e-6


def test_a_seed_gives_every_planner_the_same_starts():
    trials = [run_trial(maze(), p, seed=5, episodes=30) for p in (Pomcp(sims=5), Qmdp(), Random())]
    starts = {tuple(trial.steps["state"][trial.steps["step"] == 0]) for trial in trials}
    assert len(starts) == 1
    assert len(set(starts.pop())) > 10


def test_work_is_model_steps():
    trial = run_trial(tiger(), Pomcp(sims=70, depth=3, **TEXTBOOK), seed=0, max_steps=5)
    assert trial.episodes[["work", "model_steps"]].tolist() == [(70 * (3 + 3 + 3 + 2 + 1),) * 2]


def test_the_tree_does_not_grow_with_the_observations():
    def tree_bytes(observations):
        sensor = np.full((2, 2, observations), 1 / observations)
        pomcp = player(pomdp_from_matrices([np.eye(2)] * 2, sensor, np.eye(2)), Pomcp())
        assert pomcp.act(np.array([0.1, 0.9]), -1) == 1
        return sum(np.asarray(part).nbytes for part in pomcp.decider.tree)

    assert tree_bytes(2) == tree_bytes(20_000)


class Greedy:
    """QMDP again, as a user would write it."""

    def __init__(self, shift=0):
        self.shift = shift

    def player(self, setup):
        self.setup = setup
        return self

    def act(self, belief, observation):
        self.setup.step(0, 0)
        return np.argmax(belief @ self.setup.evaluator.q_values) + self.shift


def test_a_python_planner_plays_the_same_episodes():
    ours, theirs = (run_trial(tiger(), planner, seed=2) for planner in (Qmdp(), Greedy()))
    played = [name for name in ours.steps.dtype.names if name != "seconds"]
    assert np.array_equal(ours.steps[played], theirs.steps[played])
    assert theirs.episodes["model_steps"] == [135]
    with pytest.raises(InputError, match="planner's action must be a whole number from 0 to 2"):
        run_trial(tiger(), Greedy(shift=3), seed=2)
