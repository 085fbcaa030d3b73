"""One self-contained HTML page about a run: the finding, scores, figures, and the command that repeats it."""

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import resources

import jinja2
import pandas as pd

from .. import __version__
from ..data.variables import get_label
from ..inspection.selection_weights import get_selection_weights
from .text import format_column_headings, format_number, format_percent
from .wording import format_comparison_tables, format_interval_note, format_unit_note

# MLflow shows the page in a sandboxed frame, where a link to a fragment does nothing. This is the only script
# that the page's content security policy allows.
_SCROLL_SCRIPT = "if (window !== top) { document.querySelector(this.hash).scrollIntoView(); return false; }"
_COMPARISON_NAMES = ("comparison", "trained_rows")
_GROUPING_DESCRIPTIONS = {
    "predicted": "predicted level",
    "measured": "measured level",
    "season": "season (degrees of Ls)",
    "hour": "hour (local mean solar time)",
    "mars_year": "Mars year",
    "out_of_range": "whether a feature is outside the training range",
}


@dataclass(frozen=True, kw_only=True)
class ReportContent:
    """What a report shows. A section without content is omitted.

    A model's tables and images have the keys `<directory>/<name>`; the template lists the names.
    """

    title: str
    target: str
    finding: str
    row_description: str  # of the scored rows, such as "test rows"
    command: str
    is_simulated: bool
    facts: Mapping[str, str] = field(default_factory=dict)
    directories: Mapping[str, str] = field(default_factory=dict)  # by model name, in display order
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    images: Mapping[str, bytes] = field(default_factory=dict)  # PNG
    solar_ablation: str = ""
    blended_weights: Mapping[str, float] = field(default_factory=dict)  # regressor weights below 1, by model


def render_report(content: ReportContent) -> str:
    """Return the HTML of the report, with its images embedded and all text escaped."""
    tables = dict(content.tables)
    comparisons = {name: tables.pop(name) for name in _COMPARISON_NAMES if name in tables}
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["percent"] = format_percent
    template = resources.files(__package__).joinpath("report.html.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        content=content,
        comparisons={
            name: format_comparison_tables(table, content.target) for name, table in comparisons.items()
        },
        interval_notes={name: format_interval_note(table) for name, table in comparisons.items()},
        tables={key: _format_table(key, table, content.target) for key, table in tables.items()},
        images={key: base64.b64encode(png).decode() for key, png in content.images.items()},
        groupings=_GROUPING_DESCRIPTIONS,
        unit_note=format_unit_note(content.target),
        scroll_script=_SCROLL_SCRIPT,
        scroll_script_digest=base64.b64encode(hashlib.sha256(_SCROLL_SCRIPT.encode()).digest()).decode(),
        version=__version__,
    )


def _format_table(key: str, table: pd.DataFrame, target: str) -> pd.DataFrame:
    """Format cells as text, under headings with units, and label features as the figures do."""
    if key.endswith("/weights_by_time"):
        table = table[(table["kind"] == "group") & (table["by"] != "predicted")].drop(columns="kind")
        table = table.assign(name=table["name"].map(get_label)).rename(columns={"name": "group"})
    if key.endswith("/weights_by_group"):  # one row for each feature, because there may be dozens
        levels = [f"{level} (n = {row_count:,})" for level, row_count in table["rows"].items()]
        table = get_selection_weights(table).T.set_axis(levels, axis=1)
    for column in [name for name in table if f"{name}_spread" in table]:
        spread = table[f"{column}_spread"]
        suffix = ("\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}" + spread.map(format_number)).where(
            spread.notna(), ""
        )
        table = table.assign(**{column: table[column].map(format_number) + suffix}).drop(columns=spread.name)
    if not pd.api.types.is_integer_dtype(table.index):
        table = table.rename(index=get_label).reset_index(names=table.index.name or "feature")
    return table.apply(_format_column).rename(columns=format_column_headings(target))


def _format_column(values: pd.Series) -> pd.Series:
    if pd.api.types.is_float_dtype(values):
        return values.map(format_percent if values.name == "coverage_80" else format_number)
    if pd.api.types.is_integer_dtype(values):
        return values.astype(float).map("{:,.0f}".format, na_action="ignore").fillna("-")
    return values.astype(object).replace({True: "yes", False: "no"}).fillna("-")
