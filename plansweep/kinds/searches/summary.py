"""A certified search in words, for the terminal and the page."""

import math

from plansweep.platform.store import Row

# Scores agree with other implementations to about this, relative to their size.
_ROUNDING = 1e-9


def facts(row: Row) -> dict[str, str]:
    """A row of `searches` as named lines."""
    return {
        "Plan": f"{plan_text(row)}  (index {row['best_index']})",
        "Score": f"{row['best_g']:.15g}",
        "Margin": margin_text(row),
        "Certificate": (
            f"{row['warrant']}: visited {row['visited']:,} of {row['n_actions']}^{row['horizon']} "
            f"= {row['expected']:,} plans, in {row['shards']:,} shard(s)"
        ),
        "Actions": row["action_version"],
        "Fingerprint": row["fingerprint"],
        "Work": (
            f"{row['step_evals']:,} step evaluations ({row['nominal_step_evals']:,.0f} nominal) "
            f"in {row['seconds']:.3g} core-seconds"
        ),
    }


def plan_text(row: Row) -> str:
    if row["best_index"] < 0:
        return "none scores finitely"
    steps = [", ".join(f"{number:g}" for number in action) for action in row["best_policy"]]
    return ", ".join(steps if len(row["best_policy"][0]) == 1 else [f"({step})" for step in steps])


def margin_text(row: Row) -> str:
    if math.isnan(row["margin"]):
        return "no runner-up scores finitely"
    text = f"{row['margin']:.6g} over index {row['runner_up_index']}"
    if row["margin"] == 0:
        return f"{text}: a tie, which the lower index wins"
    close = row["margin"] <= _ROUNDING * abs(row["best_g"])
    return f"{text}: so close that rounding could undo it" if close else text
