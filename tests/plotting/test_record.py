import numpy as np
import pandas as pd
import pytest

from marsrh import InputError
from marsrh.plotting import plot_record, plot_record_map
from marsrh.plotting.style import render_figure

pytestmark = pytest.mark.filterwarnings("error")


def build_filled_table(sol, lmst, values, is_filled, target="rh"):
    table = pd.DataFrame({"sol": sol} if lmst is None else {"sol": sol, "lmst": lmst})
    table[target] = np.where(is_filled, np.nan, values)
    for suffix, offset in {"filled": 0, "p10": -1, "p90": 2}.items():
        table[f"{target}_{suffix}"] = values + offset * is_filled
    return table.assign(is_filled=is_filled).set_axis(table.index + 9)


@pytest.fixture
def filled():
    """100 sols that peak at 4 h, at the number of the sol. Sols 20 to 22 and 50 to 79 are filled."""
    sol, lmst = np.divmod(np.arange(2400), 24)
    return build_filled_table(sol, lmst, sol - abs(lmst - 4), np.isin(sol, [20, 21, 22, *range(50, 80)]))


def test_plot_record_shows_each_sols_peak_as_measured_or_filled(filled):
    measured, estimated, intervals = plot_record(filled.sample(frac=1, random_state=0)).axes[0].lines
    gap_sols = [20, 21, 22, *range(50, 80)]
    assert list(estimated.get_ydata()) == gap_sols
    assert estimated.get_xdata() == pytest.approx(np.array(gap_sols) + 4 / 24)
    assert list(measured.get_ydata()) == sorted(set(range(100)) - set(gap_sols))
    assert list(intervals.get_ydata()[:2]) == [19, 22]


def test_plot_record_detail_has_a_whole_gap_and_both_sides(filled):
    _, measured, estimated, _ = plot_record(filled).axes[1].lines
    assert estimated.get_xdata() == pytest.approx(20 + np.arange(72) / 24)
    assert measured.get_xdata().min() < 19
    assert measured.get_xdata().max() > 24


def test_plot_record_detail_prefers_the_humid_season_to_a_longer_gap():
    sol, lmst = np.divmod(np.arange(300 * 24), 24)
    values = 60 * np.exp(-(((sol - 200) / 40) ** 2)) + 90 * (sol == 19)
    figure = plot_record(build_filled_table(sol, lmst, values, np.isin(sol, [20, 21, 22, 23, 199])))
    assert set(figure.axes[1].lines[2].get_xdata() // 1) == {199}


def test_plot_record_bounds_the_number_of_points():
    sol, lmst = np.divmod(np.arange(12_000 * 4), 4)
    axes = plot_record(build_filled_table(sol, 6 * lmst, lmst, sol % 50 > 9)).axes[0]
    assert "each 3 sols" in axes.get_title("left")
    assert sum(len(line.get_xdata()) for line in axes.lines[:2]) == 4000


def test_plot_record_labels_any_quantiles(filled):
    figure = plot_record(filled.rename(columns={"rh_p10": "rh_p2.5", "rh_p90": "rh_p97.5"}))
    assert figure.axes[0].lines[2].get_label() == "P2.5 to P97.5"


def test_plot_record_raises_on_a_table_that_was_not_filled(filled):
    with pytest.raises(InputError, match="result of fill_gaps"):
        plot_record(filled[["sol", "lmst", "rh"]])


def test_plot_record_map_is_blank_until_filled(filled):
    before, after = (axes.images[0].get_array() for axes in plot_record_map(filled).axes[:2])
    assert before.mask[4, 18]  # Ls 180 to 190 is sols 53 to 69
    assert after[4, 18] == pytest.approx(61, abs=1)
    assert before[4, 15] == after[4, 15]


@pytest.mark.parametrize(
    ("is_filled", "value", "panel_count"), [(False, 1.0, 1), (True, 1.0, 2), (False, np.nan, 1)]
)
def test_plot_record_renders_degenerate_daily_tables(is_filled, value, panel_count):
    table = build_filled_table(np.arange(300, 400), None, value, np.full(100, is_filled), target="$x^$")
    record, record_map = plot_record(table), plot_record_map(table)
    assert len(record.axes) == panel_count
    assert list(record_map.axes[0].get_yticks()) == [31, 32]
    assert all(render_figure(figure).png for figure in (record, record_map))
