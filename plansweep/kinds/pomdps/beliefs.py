"""Recover the beliefs of stored POMDP episodes, by filtering their actions and observations."""

import json
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow.compute as pc

from plansweep.errors import InputError
from plansweep.platform.store import DETAILS, Row, Store
from plansweep.problems.checks import Floats, integer
from plansweep.problems.pomdp import Pomdp
from plansweep.problems.simulators import Simulator
from plansweep.solvers.pomdp import BayesFilter, entropy
from plansweep.solvers.tabulation import table_of
from plansweep.sweeps.config.composing import Composer, config_loader
from plansweep.sweeps.identity.parts import Part
from plansweep.sweeps.results.lookup import stored_node, stored_trial

_TOLERANCE = 1e-9
# The last problem that was rebuilt from each open store.
_filters: WeakKeyDictionary[Store, dict[object, BayesFilter | None]] = WeakKeyDictionary()


def recover_beliefs(
    store: Store, trial_id: str, episode: int = 0, config_dir: str | None = None
) -> Floats:
    """The belief in which each of an episode's actions was chosen, (steps, S)."""
    trial, cell = stored_trial(store, trial_id)
    chosen = pc.field("episode") == integer("episode", episode, most=trial["episodes"] - 1)
    steps = trial[DETAILS]["steps"].filter(chosen).to_pydict()
    if not steps["step"]:
        raise InputError(f"Trial {trial_id} has no beliefs: it failed, or is not of a POMDP.")
    if steps["entropy"][0] is None:
        raise InputError(f"Trial {trial_id} has no exact beliefs: only POMDP tables do.")
    if steps["belief"][0] is not None:
        return np.array(steps["belief"])

    first = trial[DETAILS]["episodes"].filter(chosen)["first_observation"][0]
    changed = InputError(f"problem={cell['problem']} has changed since trial {trial_id} ran.")
    if (bayes := _filter(store, cell, config_dir)) is None:
        raise changed
    try:
        beliefs = [bayes.start(first.as_py())]
        for action, observation in zip(steps["action"][:-1], steps["observation"], strict=False):
            beliefs.append(bayes.update(beliefs[-1], action, observation))
    except ValueError:
        raise changed from None
    if not np.allclose(list(map(entropy, beliefs)), steps["entropy"], rtol=0, atol=_TOLERANCE):
        raise changed
    return np.array(beliefs)


def _filter(store: Store, cell: Row, config_dir: str | None) -> BayesFilter | None:
    """A report asks for many cells of one problem, and composing its config takes a while."""
    filters = _filters.setdefault(store, {})
    problem = json.dumps(json.loads(cell["config"])["problem"])
    if (key := (cell["problem"], problem, cell["input_files"])) not in filters:
        node = stored_node(Composer(config_loader(config_dir)), store, cell, "problem")
        model = Part.from_config("problem", cell["problem"], node).build()
        if isinstance(model, Simulator):
            model = table_of(model)
        filters.clear()
        filters[key] = BayesFilter(model) if isinstance(model, Pomdp) else None
    return filters[key]
