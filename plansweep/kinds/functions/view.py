"""A function's metrics are all its user's, so the parts that every kind of trial has show them."""

from plansweep.dashboards.views import TrialsView

VIEW = TrialsView
