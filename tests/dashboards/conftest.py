import pytest
from sample_folders import WAREHOUSE, awkward_sweep, sweep


@pytest.fixture(scope="session")
def everything(tmp_path_factory):
    """A folder with every kind of job. Tests may write a report into it, and nothing else."""
    out = tmp_path_factory.mktemp("everything") / "results"
    learners = [*WAREHOUSE, "problem.terrain_per_seed=true", "problem.eps=0.05,0.2", "episodes=250"]
    sweep(out, *learners, "solver=dora", "solver.alpha=0.2,0.8", "seeds=6")
    sweep(out, *learners, "solver=ced", "seeds=[2,3,4,5,6,7,8]")
    sweep(out, "problem=cue_maze", "solver=efe", "solver.horizon=2,3", "solver.block_size=10")
    sweep(out, "problem=inventory,gridworld", "solver=value_iteration,policy_iteration")
    sweep(out, "problem=inventory", "solver=finite_horizon", "solver.horizon=5")
    planners = ["problem=maze,tiger", "seeds=8", "max_steps=12"]
    sweep(out, *planners, "solver=pomcp", "solver.sims=5,50")
    sweep(out, *planners, "solver=qmdp")
    agents = ["problem=cue_maze", "seeds=4", "max_steps=5"]
    sweep(out, *agents, "solver=receding_horizon,open_loop", "solver.horizon=2,3")
    return out


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    out = tmp_path_factory.mktemp("awkward") / "results"
    awkward_sweep(out)
    return out
