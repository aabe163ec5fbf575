"""The report on runs and problems: one HTML page with no script, which loads nothing."""

from collections.abc import Sequence

from lean_mcp.plans.script import flat
from lean_mcp.reports import charts
from lean_mcp.reports.page_data import ReportedRun, cost, units
from lean_mcp.reports.rendering import TEMPLATES

TEMPLATES.filters |= {"amount": charts.amount, "cost": cost, "flat": flat, "short": charts.short}
TEMPLATES.globals["layout"] = charts


def page(runs: Sequence[ReportedRun]) -> str:
    return TEMPLATES.get_template("page.html").render(runs=runs, units=units(runs))
