"""Statistics, figures, the static report and the live dashboard."""

from typing import TYPE_CHECKING

from plansweep.lazy import lazy_attributes

if TYPE_CHECKING:
    from plansweep.dashboards.analysis import Analysis
    from plansweep.dashboards.report import write_report

__all__ = ["Analysis", "write_report"]
__getattr__ = lazy_attributes(__name__, {"Analysis": ".analysis", "write_report": ".report"})
