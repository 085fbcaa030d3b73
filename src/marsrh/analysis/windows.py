"""Windows that restrict a summary to a range of sols, of solar longitude and of local time."""

from dataclasses import dataclass

import numpy as np

from ..data.cleaning import CleanTable
from ..exceptions import InputError

type Range = tuple[float, float]

_PERIODS = {"ls": 360, "lmst": 24}


@dataclass(frozen=True)
class Window:
    """`sols` includes both ends. `ls` and `lmst` exclude their end, and wrap if it is below their start."""

    sols: Range | None = None
    ls: Range | None = None
    lmst: Range | None = None

    def __post_init__(self) -> None:
        for name, bounds in self._get_ranges().items():
            _check_range(name, bounds)

    def select_rows(self, table: CleanTable) -> np.ndarray:
        """Return the mask of the rows inside the window, or raise InputError if there are none."""
        if self.lmst is not None and not table.is_hourly:
            raise InputError(f"lmst: {table.source} has one row a sol, and so no hours.")
        is_selected = self.select_ls(table.rows["ls"].to_numpy())
        if self.lmst is not None:
            is_selected &= _is_in_cyclic_range(table.rows["lmst"].to_numpy(), self.lmst)
        if self.sols is not None:
            is_selected &= (table.sol >= self.sols[0]) & (table.sol <= self.sols[1])
        if not is_selected.any():
            raise InputError(
                f"The window ({self.format_ranges()}) is outside the sols, seasons or hours that "
                f"{table.source} measures. Its sols are {table.sol[0]} to {table.sol[-1]}."
            )
        return is_selected

    def select_ls(self, ls: np.ndarray) -> np.ndarray:
        """Return the mask of the solar longitudes (degrees) inside the window."""
        return np.ones(len(ls), bool) if self.ls is None else _is_in_cyclic_range(ls, self.ls)

    def format_ranges(self) -> str:
        """Format the window, such as "Ls 60 to 135, LMST 3 to 6 h". It is empty without any range."""
        templates = {"sols": "sols {:g} to {:g}", "ls": "Ls {:g} to {:g}", "lmst": "LMST {:g} to {:g} h"}
        return ", ".join(templates[name].format(*bounds) for name, bounds in self._get_ranges().items())

    def _get_ranges(self) -> dict[str, Range]:
        return {name: bounds for name, bounds in vars(self).items() if bounds is not None}


def _is_in_cyclic_range(values: np.ndarray, bounds: Range) -> np.ndarray:
    start, stop = bounds
    if start < stop:
        return (values >= start) & (values < stop)
    return (values >= start) | (values < stop)


def _check_range(name: str, bounds: Range) -> None:
    values = np.asarray(bounds, object)
    is_pair = values.shape == (2,) and all(isinstance(value, int | float | np.number) for value in values)
    if not is_pair or not np.isfinite(values.astype(float)).all():
        raise InputError(f"{name} must be a pair of numbers (from, to), got {bounds!r}.")
    start, stop = bounds
    if name not in _PERIODS:
        if start > stop:
            raise InputError(f"{name} must not end before it starts, got {start:g}-{stop:g}.")
    elif not (0 <= start <= _PERIODS[name] and 0 <= stop <= _PERIODS[name]):
        raise InputError(f"{name} must lie from 0 to {_PERIODS[name]}, got {start:g}-{stop:g}.")
    elif start == stop:
        raise InputError(f"{name} excludes its end, so {start:g}-{stop:g} is empty. Give a later end.")
