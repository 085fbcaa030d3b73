"""What a run records about its input table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..data.cleaning import CleanTable


@dataclass(frozen=True)
class DatasetInfo:
    source: str  # the value of the option `data`
    digest: str
    row_count: int
    column_count: int
    is_simulated: bool

    @classmethod
    def from_table(cls, table: CleanTable) -> Self:
        return cls(table.source, table.digest, len(table.input), table.input.shape[1], table.is_simulated)

    @property
    def prepare_run_id(self) -> str | None:
        return self.source.split("/")[1] if self.source.startswith("runs:/") else None

    @property
    def name(self) -> str:
        """A short name, which contains "simulated" if the table is."""
        name = f"prepare run {self.prepare_run_id[:8]}" if self.prepare_run_id else Path(self.source).name
        return f"{name} (simulated)" if self.is_simulated and name != "simulated" else name
