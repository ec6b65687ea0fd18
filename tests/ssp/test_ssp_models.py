"""Tabularising, the gridworld, and tables as people save them."""

import contextlib
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from plansweep import InputError
from plansweep.digest import digest
from plansweep.problems.ssp import gridworld, read_ssp_table, tabularise, warehouse
from plansweep.problems.tables.transitions import read_columns

from support import DATA

SCRATCH = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
TABLE = """\
state,action,next_state,probability,cost
A,go,NA,0.75,1.5
A,go,A,0.25,2
A,jump,end,0.5,1.125
A,jump,pit,0.5,1200.5
NA,go,end,1,1
"""


def read(content, name="model.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_ssp_table(name, **{"start": "A", "goal": "end", "crash": ["pit"]} | options)


def test_outcomes_merge_in_index_order_and_the_likeliest_is_intended():
    def transition(state, action):
        if action == "wait":
            return {state: 1.0}
        return [("trap", 0.4), ("b", 0.1), ("never", 0.0), ("home", 0.25), ("b", 0.15), ("a", 0.1)]

    model = tabularise(
        "a",
        ["wait", "go"],
        transition,
        classify=lambda state: {"home": "goal", "trap": "crash"}.get(state, "ordinary"),
        cost=lambda state, action, to: 2.0 if to == "b" else 1.0,
    )
    assert dict(model.numbering) == {"a": 0, "b": 1, "home": 2, "trap": 3}
    assert model.successors[0].tolist() == [[0, 0, 0, 0], [0, 1, 2, 3]]
    assert model.probabilities[0, 1] == pytest.approx([0.1, 0.25, 0.25, 0.4])
    assert model.slot_cost[0, 1] == pytest.approx([1, 2, 1, 1])
    assert model.cost[0] == pytest.approx([1, 1.25])
    assert model.intended.tolist() == [[-1, 1], [-1, 2], [-1, -1], [-1, -1]]
    assert model.available.tolist() == [[0, 1], [0, 1], [0, 0], [1, 1]]
    assert model.rules == (200, 0.25, 400, 200, 0)


def test_defaults_from_rewards_and_a_key():
    rewards = {0: [0, -2], 1: [-1, -1], 2: [0, 0], 3: [-5, 4]}
    with pytest.warns(UserWarning, match="discount 0.9 is ignored"):
        model = tabularise(
            [0],
            [0, 1],
            lambda state, action: [([1], 0.2), ([2], 0.3), ([3], 0.5)],
            reward=lambda state, action: rewards[state[0]][action],
            terminal=lambda state: state == [2],
            key=tuple,
            discount=0.9,
            step_cost=0.1,
        )
    assert [model.index([i]) for i in range(4)] == [0, model.crash, model.goal, model.goal]
    assert model.cost[0] == pytest.approx([0.25, 2.1])


@pytest.mark.parametrize(
    ("start", "transition", "message"),
    [
        (0, lambda s, a: [(9, 0.9)], "sum to 0.9, not 1"),
        (0, lambda s, a: [(9, 1.5), (0, -0.5)], "the probability -0.5"),
        (0, lambda s, a: [(9, float("nan"))], "the probability nan"),
        (0, lambda s, a: [(1 - s, 1.0)], "the goal cannot be reached"),
        (0, lambda s, a: [], "has no outcomes"),
        (9, lambda s, a: [], "nothing to plan"),
        ([0], lambda s, a: [], "Give a `key`"),
    ],
)
def test_a_bad_model_is_explained(start, transition, message):
    with pytest.raises(InputError, match=message):
        tabularise(start, ["a"], transition, terminal=lambda state: state == 9)


def test_the_gridworld_has_the_moves_of_the_reference_grid():
    grid = gridworld(rewards=[[3, 2, -10], [3, 5, -5], [8, 2, 10]])
    table = read_ssp_table(
        DATA / "ssp" / "slippery_grid.csv", start="x1y1", goal="x9y3", crash=["x4y3", "x4y6"]
    )
    assert np.array_equal(grid.successors, table.successors)
    assert grid.probabilities == pytest.approx(table.probabilities)
    assert grid.cost[: grid.goal] == pytest.approx(1)


def test_each_seed_has_its_own_terrain():
    family = warehouse(rough=1, terrain_seed=10, terrain_per_seed=True)
    assert np.array_equal(family.model_for(3).cost, warehouse(rough=1, terrain_seed=13).cost)
    assert not np.array_equal(family.model_for(3).cost, family.model_for(4).cost)


def test_an_action_that_a_state_lacks_is_unavailable_and_no_bargain():
    model = read(TABLE)
    assert model.available[model.index("NA")].tolist() == [True, False]
    assert model.cost[model.index("NA")].tolist() == [1, 1200.5]


FRAME = pd.read_csv(io.StringIO(TABLE), keep_default_na=False)


@pytest.mark.parametrize(
    "content",
    [
        TABLE.encode("utf-8-sig"),
        TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", " , "),
        TABLE.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        TABLE.replace("1200.5", '"1,200.5"').replace("0.75", "75%").replace("0.25", "1/4"),
        "My model, 2027\n\n" + TABLE.replace("\n", "\n,,,,\n\n") + "# The end\n",
        TABLE.replace("1200", "1\N{NO-BREAK SPACE}200"),
        TABLE + TABLE.splitlines()[0],
        TABLE.replace("state,action,next_state", "State,ACTION,Next State"),
        TABLE + "end,go,end,1,0\n",
        FRAME[FRAME.columns[::-1]].to_csv(quoting=1),
        FRAME.astype({"probability": "float32", "action": "category"}).to_parquet(),
    ],
    ids=range(14),
)
def test_a_table_as_people_save_it(content):
    assert digest(read(content)) == digest(read(TABLE))


def test_numbered_states():
    numbered = FRAME.replace({"A": 0, "NA": 1, "end": 2, "pit": 3}).infer_objects()
    model = read(numbered.to_parquet(), "model.parquet", start=0, goal=[2], crash=3)
    assert np.array_equal(model.successors, read(TABLE).successors)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            TABLE.replace("0.75", "0.65"),
            {},
            "line 2: the probabilities of state 'A' under 'go' sum to 0.9,",
        ),
        (TABLE.replace(",2\n", ",-2\n"), {}, "line 3: the move .* has the cost -2.0"),
        (TABLE.replace(",2\n", ",0.1\n"), {}, "line 3: .* at least c_min = 0.25"),
        (TABLE.replace(",2\n", ",two\n"), {}, "line 3: the cost 'two' is not a finite number"),
        (TABLE.replace(",2\n", ",\n"), {}, "line 3: the cost is missing"),
        (TABLE.replace("1.5", "1,5"), {}, "line 2: there are more cells"),
        (TABLE.replace("NA,go", "B,go"), {}, "line 2: the state 'NA' has no rows"),
        (TABLE + "B,go,far,1,1\n", {"goal": "far", "crash": ["end", "pit"]}, "cannot be reached"),
        (TABLE, {"goal": "End"}, "goal names the state 'End', .* Did you mean 'end'"),
        (TABLE, {"crash": ["end"]}, "both list 'end'"),
        (TABLE.replace("cost", "price"), {}, "no line is a header with"),
        (TABLE.replace("cost", "cost,Cost"), {}, "the column cost twice"),
        (TABLE.replace("NA,go", "NA,Go"), {}, "line 6: 'Go' differs from 'go' only in letter case"),
        (TABLE.replace("A,jump", "a,jump"), {}, "line 4: 'a' differs from 'A'"),
        (TABLE.splitlines()[0], {}, "no rows"),
        (TABLE.encode("utf-16"), {}, "not UTF-8"),
        (FRAME.to_parquet()[:-9], {}, "cannot be read as Parquet"),
        (
            "state;action;next_state;probability;cost\nA;go;end;1;1.200\n",
            {},
            "line 2: .* ambiguous",
        ),
    ],
    ids=range(18),
)
def test_a_bad_table_is_explained(content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


NAMES = st.text("ab ,;\"'é#1", min_size=1, max_size=4).filter(lambda name: name == name.strip())
ROWS = st.tuples(NAMES, NAMES, NAMES, st.floats(0.01, 0.99), st.floats(-1e9, 1e9))


@SCRATCH
@given(st.lists(ROWS, min_size=1, max_size=5), st.sampled_from([",.", ";,", ";.", "\t,", ",,"]))
def test_what_pandas_writes_is_read_back_exactly(rows, marks):
    frame = pd.DataFrame(rows, columns=FRAME.columns)
    frame.to_csv("any.csv", index=False, sep=marks[0], decimal=marks[1])
    table = read_columns(Path("any.csv").read_bytes(), "any.csv", "cost")
    states, actions = table.states, table.actions
    read = zip(*table[:5], strict=True)
    assert [(states[s], actions[a], states[to], p, cost) for s, a, to, p, cost in read] == rows


@SCRATCH
@given(st.integers(0, len(TABLE)), st.integers(0, 6), st.text(',;."\n\0-/%e0A', max_size=4))
def test_any_typo_gives_a_sound_model_or_an_input_error(position, deleted, typed):
    with contextlib.suppress(InputError):
        model = read(TABLE[:position] + typed + TABLE[position + deleted :])
        assert model.probabilities.sum(axis=2) == pytest.approx(1)
