"""Detection of the header among the titles, comments and units at the top of a sheet or text file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..data.columns import identify_time_column
from ..exceptions import InputError

MAX_HEADER_ROW = 200
PDS_HINT = "`marsrh prepare --rems DIRECTORY` reads those of REMS."


class HeaderScore(NamedTuple):
    """How much a row resembles a header. Scores compare field by field."""

    time_column_count: int
    is_not_comment: bool
    word_count: int


def score_header(row: Sequence[object]) -> HeaderScore:
    """Score `row` as a candidate for the header."""
    cells = _get_texts(row)
    time_names = {identify_time_column(cell) or cell.lower() for cell in cells}
    time_names &= {"sol", "lmst", "utc", "ls", "ltst"}
    word_count = sum(cell[0] not in "+-.0123456789" for cell in cells)
    return HeaderScore(len(time_names), bool(cells) and not cells[0].startswith("#"), word_count)


def validate_header(row: Sequence[object], path: Path) -> None:
    """Raise InputError if the best candidate for the header is a row of data."""
    cells = _get_texts(row)
    score = score_header(row)
    if cells and not score.time_column_count and score.word_count <= len(cells) * 2 / 3:
        hint = f" A PDS product is not a table: {PDS_HINT}" if path.suffix.lower() == ".tab" else ""
        raise InputError(
            f"{path} has no header row: {', '.join(cells)[:60]!r} is data. Add a first row with the column "
            f"names, such as sol,lmst,rh.{hint}"
        )


def is_unit_row(row: Sequence[object]) -> bool:
    """Return whether the row below the header has text, and no number but the unit 1 after its first cell."""
    cells = [str(cell) for index, cell in enumerate(row) if cell is not None and (cell != "1" or not index)]
    return len(row) > 1 and any(cells) and not re.search(r"(?i)(^|\s|sol_?)[-+.]?\d", " ".join(cells))


def get_column_names(row: Sequence[object], column_count: int) -> list[str]:
    """Return `column_count` names as they are written. A column without one is named as by pandas."""
    names = ["" if cell is None else str(cell) for cell in row[:column_count]]
    names += [""] * (column_count - len(names))
    names = [re.sub(r"^'(?=\s*[=+@-])", "", name) for name in names]  # the escape of a spreadsheet formula
    return [name if name.strip() else f"Unnamed: {index}" for index, name in enumerate(names)]


def _get_texts(row: Sequence[object]) -> list[str]:
    return [text for cell in row if cell is not None and (text := str(cell).strip())]
