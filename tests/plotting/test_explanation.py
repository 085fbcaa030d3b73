import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, plotting
from marsrh.inspection.explanation import Explanation
from marsrh.plotting.text import format_axis_label

pytestmark = pytest.mark.filterwarnings("error")
EXPLANATION_PLOTS = [
    plotting.plot_selection_weights,
    plotting.plot_importance,
    plotting.plot_weights_by_time,
    plotting.plot_local_effects,
]


def build_explanation(features, groups, target="rh"):
    measures = dict.fromkeys(["weight", "permutation", "without"], np.linspace(1, 0.1, len(features)))
    by_feature = pd.DataFrame(measures | {f"{name}_spread": 0.01 for name in measures}, features)
    by_group = by_feature.groupby(np.array(groups), sort=False).sum()
    overall = pd.concat({"group": by_group, "feature": by_feature}, names=["kind", "name"]).reset_index()
    bins = [
        ("predicted", "under 20"),
        ("predicted", "80 and over"),
        ("hour", "0 to 3"),
        ("season", "0 to 30"),
    ]
    return Explanation(
        importance_by_group=by_group,
        importance=by_feature.assign(group=groups),
        weights_by_group=pd.DataFrame(),
        weights_by_time=pd.concat([overall.assign(by=by, bin=label, rows=9) for by, label in bins]),
        responses=pd.DataFrame({"feature": features[:4], "value": 1.0, "effect": 0.0, "spread": np.nan}),
        target=target,
        is_simulated=False,
    )


@pytest.fixture
def table(predictions):
    rh = predictions["observed"]
    return predictions[["sol", "lmst"]].assign(rh=rh, tsurf=260 - rh, weight_kg=70.0)


@pytest.fixture
def weights(predictions):
    tsurf_weight = 0.6 + predictions["observed"] / 400
    return predictions[["prediction"]].assign(weight_sza=1 - tsurf_weight, weight_tsurf=tsurf_weight)


@pytest.mark.parametrize("plot", EXPLANATION_PLOTS)
def test_plot_fits_69_long_names_with_dollar_signs(plot, assert_fits_page):
    names = [f"$_{index}^$ <i> " + "long " * (index % 20) for index in range(69)]
    assert_fits_page(plot(build_explanation(names, names, target="$x^$ <b>")))


@pytest.mark.parametrize("plot", EXPLANATION_PLOTS)
def test_plot_labels_single_climate_variable_as_modelled(plot, get_figure_text):
    assert "modelled" in get_figure_text(plot(build_explanation(["t"], ["t"])))


def test_plot_importance_lists_each_group_before_its_features():
    axes = plotting.plot_importance(build_explanation(["a", "b", "c"], ["a + b", "a + b", "c"])).axes[0]
    bars, spreads = axes.collections
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["a + b", "a", "b", "c"]
    assert [path.vertices[1, 0] for path in bars.get_paths()] == pytest.approx([1.55, 1, 0.55, 0.1])
    assert spreads.get_segments()[1][:, 0] == pytest.approx([0.99, 1.01])


def test_plot_importance_raises_on_dataframe(weights):
    with pytest.raises(InputError, match="result of `explain_model`, not DataFrame"):
        plotting.plot_importance(weights)


def test_plot_weights_by_time_keeps_name_with_leading_underscore_in_legend(get_figure_text):
    assert "_private" in get_figure_text(
        plotting.plot_weights_by_time(build_explanation(["_private"], ["_private"]))
    )


def test_plot_selection_weights_averages_result_of_predict(weights):
    axes = plotting.plot_selection_weights(weights).axes[0]
    dry_rows = weights.query("prediction < 20")
    lengths = [path.vertices[1, 0] for path in axes.collections[0].get_paths()]
    assert lengths == pytest.approx(dry_rows[["weight_tsurf", "weight_sza"]].mean().tolist())
    assert axes.get_title("left") == f"under 20\nn = {len(dry_rows):,}"


def test_plot_selection_weights_raises_without_weights(predictions):
    with pytest.raises(InputError, match="Only a VSN"):
        plotting.plot_selection_weights(predictions)


def test_plot_weights_by_value_starts_with_largest_weight(table, weights, assert_fits_page):
    figure = plotting.plot_weights_by_value(table, weights)
    assert figure.axes[0].get_xlabel() == format_axis_label("tsurf", width=40)
    assert figure.axes[0].get_xlim() == pytest.approx((160, 260), abs=3)
    assert_fits_page(figure)


def test_plot_weights_by_value_accepts_single_row(table, weights, assert_fits_page):
    assert_fits_page(plotting.plot_weights_by_value(table[:1], weights[:1]))
