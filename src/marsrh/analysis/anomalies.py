"""Anomalies: a group's statistic minus the same statistic at the same Ls and hours of the other years."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ..exceptions import InputError
from ..mars.clock import SOLS_PER_YEAR
from .grouping import Grouping, Thresholds
from .record import Record


@dataclass(frozen=True)
class ReferenceYears:
    """The groups, shifted by each whole number of Mars years that keeps them inside the record."""

    group_count: int
    shifted_groupings: list[Grouping]  # the index of their `keys` is the original group's number

    @classmethod
    def from_grouping(cls, record: Record, grouping: Grouping) -> ReferenceYears:
        """Shift the groups by whole sols, which keeps their local time, and their Ls within 0.3 degrees."""
        first_cell = record.cell[grouping.row_indices[grouping.starts]]
        last_cell = record.cell[grouping.row_indices[grouping.starts + grouping.row_counts - 1]]
        if (span := (last_cell - first_cell).max() / record.cells_per_sol) > np.ceil(SOLS_PER_YEAR):
            raise InputError(
                f"anomaly compares a group with the other years, but a group spans {span:,.0f} sols. "
                f"Add year to `by`, or give a `sols` window of at most {SOLS_PER_YEAR:.0f} sols."
            )
        group_numbers = np.arange(len(grouping.keys))
        codes = np.full(len(record.cell), -1)
        codes[grouping.row_indices] = group_numbers.repeat(grouping.row_counts)
        max_year_shift = int(np.ptp(record.table.sol) / SOLS_PER_YEAR) + 1
        shifted_groupings = []
        for year_shift in range(-max_year_shift, max_year_shift + 1):
            sol_shift = round(year_shift * SOLS_PER_YEAR)
            cell_shift = sol_shift * record.cells_per_sol
            is_inside = (first_cell + cell_shift >= record.cell[0]) & (
                last_cell + cell_shift <= record.cell[-1]
            )
            if year_shift == 0 or not is_inside.any():
                continue
            source_rows = record.find_shifted_rows(sol_shift)
            is_reference = (source_rows >= 0) & is_inside[codes[source_rows]]
            shifted = Grouping.from_codes(
                record, np.where(is_reference, codes[source_rows], -1), grouping.keys
            )
            if len(shifted.keys):
                shifted_groupings.append(shifted)
        if not shifted_groupings:
            raise InputError(
                f"anomaly needs the same Ls in another Mars year, but {record.table.source} covers only sols "
                f"{record.table.sol[0]} to {record.table.sol[-1]}."
            )
        return cls(len(group_numbers), shifted_groupings)

    def compute_anomalies(
        self, draws: np.ndarray, statistics: dict[str, np.ndarray], thresholds: Thresholds, levels: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Compare each statistic with the reference years, draw by draw.

        Parameters
        ----------
        draws : ndarray of shape (draw_count, row_count)
        statistics : dict of ndarray of shape (draw_count, group_count)
            The groups' own statistics in those draws.
        thresholds : Thresholds
        levels : ndarray of shape (draw_count,)
            A uniform variate for each draw.

        Returns
        -------
        dict of ndarray of shape (draw_count, group_count)
            `<statistic>_anomaly`, and `<statistic>_anomaly_scatter`: a variate of how far an ordinary year
            lies from the mean of n reference years, s sqrt(1 + 1 / n) t(n - 1). It is NaN if n < 2.
        """
        counts = {name: np.zeros(self.group_count, int) for name in statistics}
        sums = {name: np.zeros_like(values) for name, values in statistics.items()}
        square_sums = {name: np.zeros_like(values) for name, values in statistics.items()}
        for shifted in self.shifted_groupings:
            groups = shifted.keys.index.to_numpy()
            for name, reference in shifted.compute_statistics(draws, thresholds).items():
                difference = statistics[name][:, groups] - reference
                counts[name][groups] += ~np.isnan(difference[0])
                difference = np.nan_to_num(difference, copy=False)
                sums[name][:, groups] += difference
                square_sums[name][:, groups] += difference**2

        # Column n has n - 1 degrees of freedom, which is NaN for n < 2.
        t_variates = stdtrit(np.arange(len(self.shifted_groupings) + 1) - 1, levels[:, None])
        results = {}
        for name, count in counts.items():
            with np.errstate(divide="ignore", invalid="ignore"):
                anomaly = sums[name] / count
                variance = (square_sums[name] - count * anomaly**2).clip(0) / (count - 1)
                scatter = np.sqrt(variance * (1 + 1 / count)) * t_variates[:, count]
            results[f"{name}_anomaly"] = anomaly
            results[f"{name}_anomaly_scatter"] = scatter
        return results

    def count_years(self) -> np.ndarray:
        """Return the number of reference years of each group."""
        groups = np.concatenate([shifted.keys.index for shifted in self.shifted_groupings])
        return np.bincount(groups, minlength=self.group_count)
