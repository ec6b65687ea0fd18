"""One of our problems as cpomdp's objects."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cpomdp
import jax.numpy as jnp
from cpomdp.enumeration import ChunkedEFESearch, FiniteActionSet

from plansweep.problems.gaussian import EfeProblem, GraphModel, Sensor, Well


def _well(state: Any, well: dict[str, Any]) -> Any:
    distance = jnp.sum((state[well["dims"]] - well["centre"]) ** 2)
    depth = 1 - jnp.exp(-distance / (2 * well["width"] ** 2))
    return well["near"] + (well["far"] - well["near"]) * depth


def _arrays(well: Well) -> dict[str, Any]:
    return {name: jnp.asarray(value) for name, value in vars(well).items()}


def _sensor(sensor: Sensor) -> Any:
    if isinstance(sensor.noise, Well):
        return cpomdp.CallableSensor(sensor.matrix, _well, _arrays(sensor.noise))
    return cpomdp.FixedSensor(sensor.matrix, observation_noise=sensor.noise)


class Theirs(NamedTuple):
    """`backend` is their filter, which holds the model."""

    backend: Any
    belief: Any
    preference: Any
    actions: Any
    info_node: Any

    def search(self, horizon: int, kind: Any = ChunkedEFESearch) -> Any:
        if isinstance(self.backend, cpomdp.KalmanBackend):
            return kind(self.backend.model, self.actions, horizon=horizon)
        return kind.over_backend(
            self.backend, self.actions, info_node=self.info_node, horizon=horizon
        )


def cpomdp_search(problem: EfeProblem, horizon: int) -> Callable[[], float]:
    """A function that runs the chunked search and returns the best score."""
    theirs = as_cpomdp(problem)
    search = theirs.search(horizon)
    return lambda: float(search.evaluate(theirs.belief, theirs.preference).best_g)


def as_cpomdp(problem: EfeProblem) -> Theirs:
    model = problem.model
    belief = cpomdp.Belief(problem.belief.mean, problem.belief.cov)
    preference = cpomdp.Preference(problem.preference.target, problem.preference.precision)
    actions = FiniteActionSet(problem.actions.values, version=problem.actions.version)
    if isinstance(model, GraphModel):
        graph = cpomdp.CouplingGraph(
            [len(node.dynamics) for node in model.nodes],
            [
                cpomdp.Coupling(edge.parent, edge.child, edge.matrix, coupling_noise=edge.noise)
                for edge in model.couplings
            ],
            {i: _sensor(node.sensor) for i, node in enumerate(model.nodes) if node.sensor},
        )
        transitions = [
            cpomdp.GaussianTransition(node.dynamics, dynamics_noise=node.dynamics_noise)
            for node in model.nodes
        ]
        backend = cpomdp.CouplingGraphBackend(
            graph,
            transitions,
            prior=belief,
            control_matrix=model.control,
            partition=model.partition,
        )
    else:
        noise = model.dynamics_noise
        process = (
            {"dynamics_noise_model": cpomdp.CallableDynamicsNoise(_well, _arrays(noise))}
            if isinstance(noise, Well)
            else {"dynamics_noise": noise}
        )
        flat = cpomdp.LinearGaussianModel(
            model.dynamics,
            prior=belief,
            control_matrix=model.control,
            observation_model=_sensor(model.sensor),
            **process,
        )
        backend = cpomdp.KalmanBackend(flat)
    return Theirs(backend, belief, preference, actions, getattr(model, "info_nodes", None))
