"""CleanTable: a table that is parsed, sorted and screened once, and then passed between functions."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..mars.missions import Mission
from . import schema
from .location import SourceLocation
from .quality import find_invalid_cells, find_suspect_cells, list_screened_columns
from .target import find_filled_cells, validate_target
from .validation import parse_table
from .water import DERIVED_VARIABLES, MEASURED_VARIABLES, add_derived_variables

type TableLike = pd.DataFrame | CleanTable

_CELL_COLUMNS = ["column", "row", "value", "reason"]
_MAX_NAMED_GROUPS = 10  # of a column and a reason, in one message

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class CleanTable:
    """The result of `clean_table`.

    Attributes
    ----------
    rows : DataFrame
        Rows in time order with solar features, and NaN in invalid cells. It always has the target column.
        The index is each row's position in `input`, and negative for rows that were added later.
    target, source : str
        The column to predict, and the table's name in messages.
    input : DataFrame
        The parsed input: all rows, with their order, index and invalid cells.
    invalid_cells, suspect_cells : DataFrame
        `column`, `row` (of the file), `value` and `reason`, indexed by position. Invalid cells are gaps in
        `rows`; suspect cells are unchanged.
    duplicates : Series
        Maps the position of each dropped duplicate to that of the identical row that was kept.
    """

    rows: pd.DataFrame = field(repr=False)
    target: str
    source: str
    input: pd.DataFrame = field(repr=False)
    invalid_cells: pd.DataFrame = field(repr=False)
    suspect_cells: pd.DataFrame = field(repr=False)
    duplicates: pd.Series = field(repr=False)

    @cached_property
    def time(self) -> np.ndarray:
        """Mission time in sols."""
        return schema.get_time(self.rows)

    @property
    def y(self) -> np.ndarray:
        """The target, with NaN in gaps. The array is read-only."""
        return self.rows[self.target].to_numpy(float)

    @property
    def sol(self) -> np.ndarray:
        return self.rows["sol"].to_numpy()

    @property
    def mission(self) -> Mission:
        return schema.get_mission(self.input)

    @property
    def is_mission_assumed(self) -> bool:
        return schema.is_mission_assumed(self.input)

    @property
    def is_hourly(self) -> bool:
        return schema.is_hourly(self.rows)

    @property
    def is_simulated(self) -> bool:
        return schema.is_simulated(self.input)

    @property
    def measured(self) -> CleanTable:
        """The rows that have a target value."""
        is_measured = ~np.isnan(self.y)
        return self if is_measured.all() else self[is_measured]

    @cached_property
    def digest(self) -> str:
        """SHA-256 of `input` in time order."""
        time = pd.Series(schema.get_time(self.input))
        is_sorted = time.is_monotonic_increasing
        return schema.compute_digest(
            self.input if is_sorted else self.input.iloc[time.argsort(kind="stable")]
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: np.ndarray | pd.Series | slice | Sequence[int]) -> CleanTable:
        """Select rows by a Boolean mask, indices or a slice."""
        indexer = selection if isinstance(selection, slice) else np.asarray(selection)
        return replace(self, rows=self.rows.iloc[indexer])

    def mask_target(self, mask: np.ndarray | pd.Series) -> CleanTable:
        """Return a copy whose target is NaN where `mask` is true."""
        rows = self.rows.copy(deep=False)
        rows[self.target] = np.where(mask, np.nan, self.y)
        return replace(self, rows=rows)

    def align_to_input(self, added: pd.DataFrame) -> pd.DataFrame:
        """Give `added`, which is indexed like `rows`, the rows, order and index of `input`."""
        positions = np.arange(len(self.input))
        positions[self.duplicates.index] = self.duplicates
        return added.reindex(positions).set_axis(self.input.index)

    def join_input(self, added: pd.DataFrame) -> pd.DataFrame:
        """Return `input` with the columns of `added`, which is indexed like `rows`."""
        if clashes := [name for name in added.columns if name in self.input]:
            raise InputError(
                f"{self.source} already has the output columns {', '.join(map(repr, clashes))}. "
                "Rename or remove them."
            )
        return pd.concat([self.input, self.align_to_input(added)], axis=1)

    def require_target(self) -> None:
        """Raise InputError if the input has no target column, and none could be derived."""
        if self.target not in self.input and np.isnan(self.y).all():
            raise InputError(
                f"{self.source} has no column '{self.target}'. Name the column to predict with `target`."
            )


def clean_table(
    table: TableLike,
    *,
    target: str = "rh",
    mission: str | None = None,
    source: str = "table",
    columns: Sequence[str] | None = None,
    allow_repeated_times: bool = False,
) -> CleanTable:
    """Validate a table, drop exact duplicates, sort it, apply quality control and add solar features.

    Parameters
    ----------
    table : DataFrame or CleanTable
        A CleanTable is returned as it is.
    target, mission, source, columns
        As for `validate_table`. A derived target that the table lacks is computed from its measurements.
    allow_repeated_times : bool
        Whether different rows may share a time. They may in a table that is only predicted.

    Returns
    -------
    CleanTable
    """
    if isinstance(table, CleanTable):
        if table.target != target:
            raise InputError(f"{table.source} was cleaned for target='{table.target}', not '{target}'.")
        return table
    if columns is not None:
        # These tell which values are filled, or are what the target is derived from.
        related = [
            "is_filled",
            target.removesuffix("_filled"),
            *(str(name) for name in table if str(name).endswith("_filled")),
        ]
        related += MEASURED_VARIABLES if target in DERIVED_VARIABLES else ()
        present = {str(name).strip().lower() for name in table}
        columns = list(dict.fromkeys([*columns, *(name for name in related if name in present)]))
    parsed = parse_table(table, target=target, columns=columns, mission=mission, source=source)
    location = SourceLocation(source, parsed.index)
    rows = _sort_by_time(parsed.reset_index(drop=True))
    rows, duplicates = _drop_duplicates(rows, location, allow_repeated_times)

    for name, is_filled in find_filled_cells(rows, target, source).items():
        rows[name] = rows[name].mask(is_filled)
    invalid_cells = _list_cells(rows, target, find_invalid_cells, location)
    for name, cells in invalid_cells.groupby("column"):
        rows[name] = rows[name].mask(rows.index.isin(cells.index))
    _log_cells(invalid_cells, source, "invalid cells are treated as gaps")
    if target in DERIVED_VARIABLES and target not in rows:
        rows = add_derived_variables(rows)
    if target not in rows:
        rows = pd.concat([rows, pd.Series(np.nan, rows.index, name=target)], axis=1)
    validate_target(rows, target, source)
    suspect_cells = _list_cells(rows, target, find_suspect_cells, location)
    _log_cells(suspect_cells, source, "suspect cells are kept unchanged")
    rows = schema.add_solar_features(rows)
    return CleanTable(rows, target, source, parsed, invalid_cells, suspect_cells, duplicates)


def concatenate_tables(tables: Sequence[CleanTable]) -> CleanTable:
    """Join the rows of `tables` in the given order. The other fields are those of the first table."""
    return replace(tables[0], rows=pd.concat([table.rows for table in tables]))


def describe_cells(cells: pd.DataFrame) -> str:
    """Summarise `invalid_cells` or `suspect_cells` by column and reason. It is "" if there are none."""
    descriptions = []
    for (name, reason), group in cells.groupby(["column", "reason"], sort=False):
        examples = group.drop_duplicates("value")[:3]
        values = ", ".join(
            f"{value:.7g} in row {row}" for value, row in zip(examples["value"], examples["row"], strict=True)
        )
        count = f"; {len(group):,} cells in all" if len(group) > len(examples) else ""
        descriptions.append(f"{name} = {values} ({reason}{count})")
    if len(descriptions) > _MAX_NAMED_GROUPS:
        descriptions[_MAX_NAMED_GROUPS:] = ["and others"]
    return "; ".join(descriptions)


def _log_cells(cells: pd.DataFrame, source: str, consequence: str) -> None:
    if len(cells):
        logger.warning("%s: %s (%s): %s.", source, consequence, f"{len(cells):,}", describe_cells(cells))


def _list_cells(
    rows: pd.DataFrame,
    target: str,
    find_cells: Callable[[pd.DataFrame, str, str], dict[str, np.ndarray]],
    location: SourceLocation,
) -> pd.DataFrame:
    found = []
    for name in list_screened_columns(rows):
        for reason, mask in find_cells(rows, name, target).items():
            if mask.any():
                values = rows[name][mask]
                row_numbers = location.get_row_numbers(values.index.to_numpy())
                found.append(
                    pd.DataFrame({"column": name, "row": row_numbers, "value": values, "reason": reason})
                )
    return (
        pd.concat(found).sort_values("row", kind="stable") if found else pd.DataFrame(columns=_CELL_COLUMNS)
    )


def _get_time_keys(rows: pd.DataFrame) -> list[np.ndarray]:
    """Return the sort keys, the most significant last. A sol is longer than a day, so dates can share one."""
    has_dates = not schema.is_hourly(rows) and "utc" in rows
    date_keys = [rows["utc"].to_numpy("M8[D]").astype(float)] if has_dates else []
    return [*date_keys, schema.get_time(rows)]


def _sort_by_time(rows: pd.DataFrame) -> pd.DataFrame:
    keys = _get_time_keys(rows)
    return rows if (np.diff(keys[-1]) > 0).all() else rows.take(np.lexsort(keys))


def _drop_duplicates(
    rows: pd.DataFrame, location: SourceLocation, allow_repeated_times: bool
) -> tuple[pd.DataFrame, pd.Series]:
    """Return the sorted rows without exact duplicates, and `CleanTable.duplicates`."""
    repeats = 1 + np.flatnonzero(np.all([np.diff(key) == 0 for key in _get_time_keys(rows)], axis=0))
    if not len(repeats):
        return rows, pd.Series([], pd.Index([], int), int)
    candidates = rows.iloc[np.union1d(repeats - 1, repeats)]
    hashes = pd.util.hash_pandas_object(candidates, index=False)
    first_positions = candidates.index.to_series().groupby(hashes).transform("first")
    duplicates = first_positions[first_positions != first_positions.index]
    conflicts = repeats[~rows.index[repeats].isin(duplicates.index)]
    if len(conflicts) and not allow_repeated_times:
        _raise_repeated_time(rows.iloc[conflicts[0] - 1 : conflicts[0] + 1], len(conflicts), location)
    if len(duplicates):
        logger.warning(
            "%s: rows that exactly repeat another count once (%s, from row %d).",
            *(location.source, f"{len(duplicates):,}", location.get_row_number(duplicates.index.min())),
        )
    return rows.drop(duplicates.index), duplicates


def _raise_repeated_time(pair: pd.DataFrame, repeat_count: int, location: SourceLocation) -> None:
    first_row, second_row = location.get_row_numbers(pair.index.to_numpy())
    columns = "column 'sol'"
    time = f"sol {pair['sol'].iloc[0]}"
    advice = "Several rows a sol need a column 'lmst'"
    if schema.is_hourly(pair):
        columns = "columns 'sol' and 'lmst'"
        time += f", {pair['lmst'].iloc[0]:g} h"
        advice = "Remove or average the repeats"
    raise InputError(
        f"{location.source}, {columns}: row {second_row} repeats the time of row {first_row} with other "
        f"values ({time}; repeated times in all: {repeat_count:,}). {advice}."
    )
