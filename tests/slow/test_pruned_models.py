"""Pruned searches of hundreds of random models, and the deep known answers."""

import json
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial

from plansweep import InputError
from plansweep.problems import gaussian as g
from plansweep.problems.discrete import DiscreteModel, DiscreteProblem, from_pymdp
from plansweep.solvers.efe import DiscreteSearch, EfeSearch, plan_terms
from plansweep.solvers.efe.gaussian.bound import diagram, tightening
from plansweep.solvers.enumeration.pruning.beam import beam_search

from support import DATA, efe_problem, random_cov, random_well

HORIZON, TOP, MODELS = 5, 6, 36


def dynamics(rng, size):
    return rng.uniform(0.6, 1.1) * np.eye(size) + 0.2 * rng.normal(size=(size, size))


def well(rng, size):
    """Its ends are in either order, or in none. One coordinate keeps the program the same."""
    found = random_well(rng, size, 1)
    return replace(found, near=found.far, far=found.near) if rng.random() < 0.3 else found


def flat(rng):
    process = well(rng, 2)
    if rng.random() < 0.3:
        process = replace(process, near=0 * process.near, far=0 * process.far)
    sensor = g.Sensor(rng.normal(size=(2, 2)), well(rng, 2))
    return g.FlatModel(dynamics(rng, 2), rng.normal(size=(2, 1)), process, sensor)


def _broken(floor, x):
    return floor * jnp.where(x[0] > 1.5, np.nan, 1.1 + jnp.sin(3 * x[1]) ** 2)


def with_nan(rng):
    floor = random_cov(rng, 1)
    sensor = g.Sensor(rng.normal(size=(1, 2)), g.BoundedNoise(Partial(_broken, floor), floor))
    return g.FlatModel(dynamics(rng, 2), rng.normal(size=(2, 1)), random_cov(rng, 2, 0.1), sensor)


def graph(rng, noise=well, **options):
    nodes = [g.Node(dynamics(rng, 1), random_cov(rng, 1, 0.2)) for _ in range(3)]
    nodes[1] = replace(nodes[1], sensor=g.Sensor(rng.normal(size=(1, 1)), noise(rng, 1)))
    scale = rng.choice([0.05, 1, 20])
    links = [
        g.Coupling(i, i + 1, rng.normal(size=(1, 1)), random_cov(rng, 1, scale)) for i in (0, 1)
    ]
    return g.GraphModel(nodes=nodes, couplings=links, control=rng.normal(size=(3, 1)), **options)


def partitioned(rng):
    partitions = [[0, 2], [1]], [[0], [1, 2]], [[0], [1], [2]]
    return graph(rng, info_nodes=[0, 2], partition=partitions[rng.integers(3)])


SHAPES = {
    "flat": flat,
    "NaN": with_nan,
    "graph": lambda rng: graph(rng, info_nodes=[0]),
    "fixed graph": lambda rng: graph(rng, random_cov),
    "partitioned": partitioned,
    "diffuse": partitioned,
}


def random_problem(shape, seed):
    rng = np.random.default_rng([len(shape), seed])
    m, n = (model := SHAPES[shape](rng)).joint().sensor_matrix.shape
    actions, width = rng.normal(size=(4, 1)), 1e9 if shape == "diffuse" else rng.choice([0.1, 10])
    if seed % 3 == 0:
        actions[rng.integers(1, 4)] = actions[0]
    precision = random_cov(rng, m, rng.choice([0.01, 1])) / (1e6 if shape == "diffuse" else 1)
    belief = g.Belief(rng.normal(size=n), random_cov(rng, n, width))
    preference = g.Preference(rng.normal(size=m), precision)
    return g.EfeProblem(model, belief, preference, g.ActionSet(actions, "random"))


def assert_alike(pruned, whole):
    """Plans may swap places only where the two kernels' rounding could decide between them."""
    scores = np.where(np.isfinite(whole.g), whole.g, np.inf)
    best = [i for i in np.argsort(scores, kind="stable")[: TOP + 1] if scores[i] < np.inf]
    assert [plan.policy_index for plan in whole.plans] == best[:TOP]
    assert [plan.g for plan in pruned.plans] == pytest.approx(scores[best[:TOP]], rel=1e-11)
    gaps = np.diff(scores[best])
    if not np.any((gaps > 0) & (gaps < 1e-11)):
        assert [plan.policy_index for plan in pruned.plans] == best[:TOP]
    assert pruned.certificate.warrant == "PROVED"


@pytest.mark.parametrize("shape", SHAPES)
def test_gaussian_models(shape, monkeypatch):
    # Narrow diagrams, so that even these few plans make them join nodes.
    monkeypatch.setattr(tightening, "_WORTHWHILE", -1e9)
    monkeypatch.setattr(diagram, "_LAYER_EDGES", 100)
    monkeypatch.setattr(diagram, "_LAYER_COVARIANCE_NUMBERS", 200)
    bounded = nan_plans = 0
    for seed in range(MODELS):
        problem = random_problem(shape, seed)
        query = problem.belief, problem.preference
        whole, pruned = (
            EfeSearch(problem.model, problem.actions, HORIZON, top=TOP, prune=prune)
            for prune in (False, True)
        )
        posed, every = pruned.pose(*query), whole.evaluate(*query, keep_scores=True)
        assert_alike(result := posed.evaluate(False, None), every)
        bounded += result.certificate.bounded
        nan_plans += every.certificate.nan_plans
        # A beam this wide holds every prefix's bound to every one of its completions.
        for target in None, np.nan_to_num(every.best_g) + seed % 4:
            beam_search(posed.expander(target), posed.space._replace(top=4**HORIZON), 4**HORIZON)
    assert bounded > MODELS * 4**HORIZON / 4
    assert (nan_plans > 0) == (shape == "NaN")


def random_discrete(seed):
    rng = np.random.default_rng(seed)

    def table(outcomes, *given):
        return np.moveaxis(rng.dirichlet(np.ones(outcomes), size=given), -1, 0)

    moves = np.eye(3)[:, rng.integers(3, size=(3, 4))]
    if seed % 2:
        moves[:, :, 0] = table(3, 3)
    utilities = [rng.integers(-1, 2, size=2), rng.integers(-1, 2, size=(HORIZON, 3))]
    model = DiscreteModel(
        [table(2, 3, 2), table(3, 3)], [moves, table(2, 2, 1)], utilities, [[0, 1], [0]]
    )
    return DiscreteProblem(model, [np.eye(3)[0], table(2)])


def test_discrete_models():
    merged = 0
    for problem in map(random_discrete, range(2 * MODELS)):
        whole, pruned = (
            DiscreteSearch(problem.model, HORIZON, top=TOP, prune=p) for p in (False, True)
        )
        assert_alike(
            result := pruned.evaluate(problem.belief),
            whole.evaluate(problem.belief, keep_scores=True),
        )
        merged += result.certificate.merged
    assert merged > MODELS * 4**HORIZON


DEEP = json.loads((DATA / "efe" / "deep.json").read_text())
# These take from several seconds to half a minute. `benchmarks.deep_search` checks their answers.
LONG = {("tree_exact", "16"), ("flat_sensor_well", "12"), ("flat_both_wells", "14")}


@pytest.mark.parametrize(
    ("name", "horizon", "score"),
    [
        (name, int(horizon), score)
        for answers in DEEP.values()
        for name, scores in answers.items()
        for horizon, score in scores.items()
        if (name, horizon) not in LONG
    ],
)
def test_deep_answers(name, horizon, score):
    _, _, count = name.partition("=")
    problem = g.cue_maze(n_actions=int(count)) if count else efe_problem(name)
    search = EfeSearch(problem.model, problem.actions, horizon, prune=True)
    result = search.evaluate(problem.belief, problem.preference)
    assert result.best_g == pytest.approx(score, abs=1e-6 if round(score, 6) == score else 1e-9)
    assert plan_terms(problem, result.best_policy).g == pytest.approx(result.best_g, rel=1e-9)


def test_pymdps_agents():
    agents = pytest.importorskip("pymdp.agent")
    model = (problem := random_discrete(1)).model
    arrays = {"A": model.A, "B": model.B, "C": [model.C[0], model.C[1][0]], "D": problem.belief}

    def agent(**options):
        given = {name: list(map(jnp.asarray, value)) for name, value in arrays.items()}
        counts = {f"p{name}": [3 * table for table in given[name]] for name in "AB"}
        return agents.Agent(
            **given, **counts, A_dependencies=[[0, 1], [0]], policy_len=2, **options
        )

    for options in {"use_utility": False}, {"use_param_info_gain": True}:
        peer = agent(**options)
        belief = [marginal[:, None] for marginal in peer.D]
        ours = from_pymdp(peer, belief)
        plans = (ours.actions.decode(index, 2) for index in range(16))
        theirs = -np.asarray(peer.infer_policies(belief)[1][0])
        assert [plan_terms(ours, plan).g for plan in plans] == pytest.approx(theirs, rel=1e-9)
    for options, message in [
        ({"batch_size": 2}, "a batch of 2"),
        ({"use_inductive": True}, "inductive"),
        ({"use_states_info_gain": False}, "information gain"),
        ({"policies": jnp.zeros((3, 2, 2), int)}, "lacks some sequences"),
        ({"E": jnp.arange(16) / 120}, "a prior E"),
    ]:
        with pytest.raises(InputError, match=message):
            from_pymdp(agent(**options))
    with pytest.raises(InputError, match="own pymdp"):
        from_pymdp(model)


@pytest.mark.parametrize(("name", "horizon"), [("cue_line", 7), ("cue_plane", 5)])
def test_the_diagram_on_the_whole_state_is_below_every_completion(name, horizon, monkeypatch):
    favoured = property(lambda envelope: 1e3 * (envelope.model.info is None))
    monkeypatch.setattr(tightening.Envelope, "first_information", favoured)
    problem = efe_problem(name)
    search = EfeSearch(problem.model, problem.actions, horizon, prune=True)
    posed, count = search.pose(problem.belief, problem.preference), len(problem.actions) ** horizon
    best_g = posed.evaluate(False, None).best_g
    assert posed.bound(best_g).function.args[0].info is None
    found = beam_search(posed.expander(best_g), posed.space, count)
    assert found.ranking[0][0] == pytest.approx(best_g, rel=1e-12)
