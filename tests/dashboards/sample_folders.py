"""Small real sweeps, and ways to read what was made of them."""

import html
import re
from pathlib import Path

import yaml

import plansweep

WAREHOUSE = ["problem=warehouse", "problem.n=12", "problem.rough=0.5", "problem.terrain_seed=1"]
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


def page_text(out):
    """What a reader sees of a report, with every menu opened."""
    source = Path(out, "report.html").read_text()
    source = re.sub(r"<(script|style).*?</\1>", "", source, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", source)).split())


def sections(out):
    return re.findall(r"<h2>(\w+)</h2>", Path(out, "report.html").read_text())
