"""The location of a cell in the user's table, for messages."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..exceptions import InputError

FILE_ROW = "file_row"  # the name of an index that holds the file's row numbers
_MAX_QUOTED_CHARACTERS = 60

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SourceLocation:
    """A table's name and index. `is_quiet` suppresses warnings about cells that were parsed before."""

    source: str
    index: pd.Index
    is_quiet: bool = False

    def get_row_numbers(self, positions: np.ndarray) -> np.ndarray:
        """Return row numbers as a spreadsheet shows them. Rows that came from no file count from 1."""
        return self.index.to_numpy()[positions] if self.index.name == FILE_ROW else positions + 1

    def get_row_number(self, position: int | np.integer) -> int:
        """Return the row number of one position."""
        return int(self.get_row_numbers(np.array([position]))[0])

    def log_warning(self, cells: pd.Series, finding: str) -> None:
        """Log a `finding` about the column `cells`."""
        if not self.is_quiet:
            logger.warning("%s: column '%s' %s.", self.source, cells.name, finding)

    def log_gaps(self, cells: pd.Series, is_gap: np.ndarray) -> None:
        """Name the cells that are read as missing values."""
        if is_gap.any():
            texts = ", ".join(map(_quote_cell, cells[is_gap].unique()[:5]))
            rows = f"rows in all: {is_gap.sum():,}, from row {self.get_row_number(is_gap.argmax())}"
            self.log_warning(cells, f"has {texts}, which is read as a gap ({rows})")

    def raise_if_any(
        self, cells: pd.Series, is_invalid: np.ndarray, cause: str, error_type: type[InputError] = InputError
    ) -> None:
        """Raise `error_type` about the first cell for which `is_invalid` is true."""
        if not is_invalid.any():
            return
        position = int(is_invalid.argmax())
        location = f"{self.source}, column '{cells.name}', row {self.get_row_number(position)}"
        others = f" ({is_invalid.sum():,} rows are like this.)" if is_invalid.sum() > 1 else ""
        raise error_type(f"{location}: {_quote_cell(cells.iloc[position])} {cause}.{others}")


def _quote_cell(cell: object) -> str:
    text = "" if pd.isna([cell]).all() else str(cell).strip()
    return repr(text[:_MAX_QUOTED_CHARACTERS]) if text else "an empty cell"
