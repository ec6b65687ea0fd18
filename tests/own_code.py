"""A user's project in the current folder: a learner, a problem, and their configs."""

from pathlib import Path

OPTIONS = ["--config-dir", "conf"]
LEARNER = '''
import os
import numpy as np
{top}

class Mine:
    """A docstring."""

    def __init__(self, **params):
        self.params = params

    def start(self, setup):
        self.setup, self.episode = setup, 0
        return self

    def plan(self):
        setup = self.setup
        {body}
        self.episode += 1
        return np.ones(setup.model.n_states, int)

    def learn(self, trajectory):
        pass
'''
PROBLEM = """
from plansweep.problems.ssp import gridworld
{top}

def mine(**params):
    {body}
    return gridworld(size=3, rewards=[[2, 0, 10]], step_cost=cost, slip=0.1)
"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def learner(body="pass", top="", name="mine", params=""):
    write(f"{name}_learner.py", LEARNER.format(top=top, body=body))
    write(f"conf/solver/{name}.yaml", f"_target_: {name}_learner.Mine\n{params}")


def problem(body="cost = 1.0", top="", params=""):
    write("my_problem.py", PROBLEM.format(top=top, body=body))
    write("conf/problem/mine.yaml", f"_target_: my_problem.mine\n{params}")


def sweep(*more):
    return [
        *OPTIONS,
        "problem=mine",
        "solver=mine",
        "seeds=2",
        "episodes=3",
        "cluster=inline",
        *more,
    ]
