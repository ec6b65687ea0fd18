"""Turn a simulator that lists its outcomes into a table, whole or as far as a search needs."""

from plansweep.solvers.tabulation.tables import require_outcomes, ssp_of, table_of

__all__ = ["require_outcomes", "ssp_of", "table_of"]
