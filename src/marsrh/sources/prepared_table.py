"""The result type of the sources."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class PreparedTable:
    """A table with its origin.

    Attributes
    ----------
    table : DataFrame
    provenance : dict of str to str
        Sources, versions, checksums and settings.
    counts : dict of str to int
        The numbers of rows, readings and sols, by outcome.
    """

    table: pd.DataFrame
    provenance: dict[str, str] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
