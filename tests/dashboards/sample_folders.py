"""Small real sweeps, and ways to read what was made of them."""

import html
import re
from pathlib import Path

import yaml

import plansweep

WAREHOUSE = ["problem=warehouse", "problem.n=12", "problem.rough=0.5", "problem.terrain_seed=1"]
TWO_SLIPS = [*WAREHOUSE, "episodes=30", "problem.eps=0.1,0.2", "solver=ced,sarsa", "seeds=3"]
EASTWARD = [
    *("solver=sarsa", "solver._target_=named_learner.Named"),
    *("~solver.max_rate", "~solver.rate_scale", "~solver.explore_eps"),
]
AWKWARD = ["<script>", "=1+1", "a_b%"]
TAGS = [
    "</script><img src=x onerror=alert(1)>",
    "'); drop table trials; --",
    "![a](b) **c** $d$ %{y} :red[e] | \\input{f} & #",
]


def sweep(out, *overrides):
    return plansweep.run([*overrides, "cluster=inline", f"out={out}"])


def awkward_sweep(out):
    """Solvers with awkward names, parameters, knowledge and complaints."""
    conf = Path(out).parent / "conf"
    (conf / "solver").mkdir(parents=True)
    (conf / "study").mkdir()
    for name, tag in zip(AWKWARD, TAGS, strict=True):
        config = {"_target_": "named_learner.Named", "told": name, "tag": tag, "complaint": tag}
        (conf / "solver" / f"{name}.yaml").write_text(yaml.safe_dump(config))
    common = ["--config-dir", conf, *WAREHOUSE, "seeds=3", "episodes=4"]
    sweep(out, *common, "solver=" + ",".join(f"'{name}'" for name in AWKWARD))
    sweep(out, *common, "solver='a_b%'", "solver.tag=plain")


def whole_sweep(out):
    """Every kind of job."""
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


def page_text(out):
    """What a reader sees of a report, with every menu opened."""
    source = Path(out, "report.html").read_text()
    source = re.sub(r"<(script|style).*?</\1>", "", source, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", source)).split())


def sections(out):
    return re.findall(r"<h2>(\w+)</h2>", Path(out, "report.html").read_text())
