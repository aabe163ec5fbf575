"""The report: one HTML page with no script, which loads nothing. `templates/` has its markup."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from lean_mcp.plans.script import flat
from lean_mcp.reports import charts
from lean_mcp.reports.page_data import ReportedRun, cost, units

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    # The only floats that reach a template unformatted are coordinates.
    finalize=lambda value: f"{value:.1f}" if isinstance(value, float) else value,
)
_TEMPLATES.filters |= {"amount": charts.amount, "cost": cost, "flat": flat, "short": charts.short}
_TEMPLATES.globals["layout"] = charts


def page(runs: Sequence[ReportedRun]) -> str:
    return _TEMPLATES.get_template("page.html").render(runs=runs, units=units(runs))
