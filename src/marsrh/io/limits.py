"""Size limits of a user's table. The paper's table has 75,839 rows and about 90 columns."""

from ..exceptions import InputError

SIZE_LIMITS = {
    "rows": 5_000_000,
    "columns": 1_000,
    "cells": 250_000_000,
    "bytes": 4_000_000_000,
    "bytes of unpacked workbook": 1_000_000_000,
}


def validate_size(source: object, quantity: str, count: int) -> None:
    """Raise InputError if `count` exceeds the limit of `quantity`, a key of SIZE_LIMITS."""
    if count > SIZE_LIMITS[quantity]:
        raise InputError(
            f"{source} has more than {SIZE_LIMITS[quantity]:,} {quantity}, which is the limit. "
            "Subsample or split it."
        )


def validate_shape(source: object, row_count: int, column_count: int) -> None:
    """Raise InputError if a table has too many columns, rows or cells."""
    validate_size(source, "columns", column_count)
    validate_size(source, "rows", row_count)
    validate_size(source, "cells", row_count * column_count)
