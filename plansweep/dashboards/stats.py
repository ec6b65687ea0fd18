"""The statistics of a report, for scores of your own. Each sample has one value for each seed."""

from plansweep.sweeps.results.stats import (
    Interval,
    Paired,
    bootstrap,
    holm,
    mean_interval,
    paired,
    pareto_front,
    rate_interval,
)
from plansweep.sweeps.results.suites import aggregates, improvement, profile

__all__ = [
    "Interval",
    "Paired",
    "aggregates",
    "bootstrap",
    "holm",
    "improvement",
    "mean_interval",
    "paired",
    "pareto_front",
    "profile",
    "rate_interval",
]
