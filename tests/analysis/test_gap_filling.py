import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, KrigingModel, QuantileModel, fill_gaps
from marsrh.analysis import conditioning
from marsrh.analysis.gap_filling import compute_gap_fill

ADDED_COLUMNS = [
    *("rh_filled", "rh_p10", "rh_p90", "is_filled", "rh_model", "sols_to_measurement", "out_of_range")
]


def mask_target(table, mask):
    return table.assign(rh=table["rh"].mask(mask))


def simulate_skewed_table(seed):
    """Simulated errors that are autocorrelated, skewed and proportional to the level."""
    rng = np.random.default_rng(seed)
    sol = np.arange(12_000)
    weather = rng.normal(size=len(sol))
    for index in sol[1:]:
        weather[index] = 0.9 * weather[index - 1] + np.sqrt(1 - 0.9**2) * weather[index]
    x = np.log(12 + 10 * np.sin(sol / 37))
    rh = np.exp(x + 0.2 * weather + 0.15 * (rng.exponential(size=len(sol)) - 1))
    return pd.DataFrame({"sol": sol, "x": x, "rh": rh, "simulated": True})


def fill_every_fourth_block(table, draw_count=0):
    masked = mask_target(table, table["sol"] // 20 % 4 == 1)
    return fill_gaps(masked, model=KrigingModel("linear", features=["x"]), draw_count=draw_count)


@pytest.fixture(scope="module")
def skewed_table():
    return simulate_skewed_table(0)


@pytest.fixture(scope="module")
def skewed_fill(skewed_table):
    return fill_every_fourth_block(skewed_table, draw_count=200)


def test_fill_gaps_keeps_rows_order_index_and_measurements(daily_table, daily_model):
    table = mask_target(daily_table, daily_table["sol"] % 10 == 5).sample(frac=1, random_state=0)
    filled = fill_gaps(table, model=daily_model)
    assert list(filled) == [*table, *ADDED_COLUMNS]
    pd.testing.assert_frame_equal(filled[list(table)], table)
    assert filled["is_filled"].equals(table["rh"].isna())
    measured = filled[~filled["is_filled"]]
    assert measured[["rh_filled", "rh_p10", "rh_p90"]].eq(measured["rh"], axis=0).all(axis=None)


@pytest.mark.parametrize("model_class", [KrigingModel, QuantileModel])
def test_fill_gaps_corrects_the_model_with_nearby_measurements(daily_table, model_class):
    is_gap = daily_table["sol"] % 10 == 5
    filled = fill_gaps(mask_target(daily_table, is_gap), model=model_class("linear", features=["x"]))
    squared_errors = filled[["rh_filled", "rh_model"]].sub(daily_table["rh"], axis=0)[is_gap] ** 2
    assert squared_errors["rh_filled"].mean() < 1.5
    assert squared_errors["rh_model"].mean() > 4


def test_fill_gaps_leaves_an_unfitted_model_unfitted(daily_table, linear_model):
    result = compute_gap_fill(daily_table, model=linear_model)
    assert result.model.is_fitted
    assert not linear_model.is_fitted


def test_fill_gaps_approaches_the_model_far_from_measurements(daily_table, daily_model):
    is_gap = daily_table["sol"] >= 590
    table = mask_target(daily_table, is_gap).assign(sol=daily_table["sol"] + 300 * is_gap)
    filled = fill_gaps(table, model=daily_model)[is_gap]
    assert filled["rh_filled"].to_numpy() == pytest.approx(filled["rh_model"], rel=0.03)


def test_fill_gaps_keeps_the_level_that_a_fitted_model_learned_from_other_rows(daily_table):
    table = pd.concat(
        [daily_table.assign(sol=daily_table["sol"] + 600 * index) for index in range(6)], ignore_index=True
    )
    table["rh"] += 20 * (table["sol"] > 1800)
    model = KrigingModel("linear", features=["x"]).fit(table)
    short_table = table.drop(range(60, 3590))
    filled = fill_gaps(mask_target(short_table, short_table["sol"] >= 3590), model=model)
    assert filled["rh_filled"][-10:].mean() == pytest.approx(table["rh"][3590:].mean(), abs=6)


def test_fill_gaps_adds_any_quantiles_in_order(daily_table, daily_model):
    table = mask_target(daily_table, daily_table["sol"] % 10 == 5)
    filled = fill_gaps(table, model=daily_model, quantiles=(0.975, 0.025, 0.5)).query("is_filled")
    assert "rh_p10" not in filled
    assert (np.diff(filled[["rh_p2.5", "rh_p50", "rh_p97.5"]]) > 0).all()


def test_fill_gaps_covers_skewed_errors_at_each_level():
    tables = map(simulate_skewed_table, range(3))  # one table has only about 50 independent gaps a level
    gaps = pd.concat(fill_every_fourth_block(table).assign(truth=table["rh"]) for table in tables).query(
        "is_filled"
    )
    assert gaps["rh_filled"].between(gaps["rh_p10"], gaps["rh_p90"]).all()
    for part in (gaps.query("rh_filled < 8"), gaps.query("rh_filled > 16")):
        assert (part["truth"] < part["rh_p10"]).mean() == pytest.approx(0.1, abs=0.05)
        assert (part["truth"] > part["rh_p90"]).mean() == pytest.approx(0.1, abs=0.05)


def test_fill_gaps_draws_equal_the_measurements(skewed_fill):
    measured = skewed_fill.query("not is_filled")
    assert measured.filter(like="_draw_").eq(measured["rh"], axis=0).all(axis=None)


def test_fill_gaps_draws_follow_the_quantiles_and_the_mean(skewed_fill):
    gaps = skewed_fill.query("is_filled")
    draws = gaps.filter(like="_draw_")
    assert draws.shape[1] == 200
    assert draws.lt(gaps["rh_p10"], axis=0).mean(axis=None) == pytest.approx(0.1, abs=0.01)
    assert draws.gt(gaps["rh_p90"], axis=0).mean(axis=None) == pytest.approx(0.1, abs=0.01)
    assert draws.mean(axis=None) == pytest.approx(gaps["rh_filled"].mean(), rel=0.01)


def test_fill_gaps_draws_cover_the_mean_of_each_gap(skewed_table, skewed_fill):
    draws = skewed_fill.query("is_filled").filter(like="_draw_").to_numpy()
    truth = skewed_table["rh"][skewed_fill["is_filled"]].to_numpy().reshape(-1, 20).mean(axis=1)
    low, high = np.quantile(draws.reshape(-1, 20, 200).mean(axis=1), [0.1, 0.9], axis=1)
    assert ((low <= truth) & (truth <= high)).mean() == pytest.approx(0.8, abs=0.08)


def test_fill_gaps_draws_exceed_a_level_that_the_mean_does_not(skewed_table, skewed_fill):
    gaps = skewed_fill.query("is_filled")
    expected = (skewed_table["rh"][gaps.index] > 28).mean()
    assert (gaps.filter(like="_draw_") > 28).mean(axis=None) == pytest.approx(expected, rel=0.25)
    assert (gaps["rh_filled"] > 28).mean() < 0.01


def test_fill_gaps_draws_keep_the_skew_of_each_level():
    rng = np.random.default_rng(0)
    sol = np.arange(12_000)
    x = np.log(12 + 10 * np.sin(sol / 37))
    rh = np.exp(x + 0.3 * np.where(x > 2.7, -1, 1) * (rng.exponential(size=len(sol)) - 1)).clip(max=99)
    is_gap = sol // 20 % 4 == 1
    table = mask_target(pd.DataFrame({"sol": sol, "x": x, "rh": rh}), is_gap)
    filled = fill_gaps(table, model=KrigingModel("linear", features=["x"]), draw_count=50)
    draws = filled.filter(like="_draw_").to_numpy()
    for part in (is_gap & (x > 3), is_gap & (x < 1.5)):
        assert np.quantile(draws[part], 0.99) == pytest.approx(np.quantile(rh[part], 0.99), rel=0.12)


def test_fill_gaps_draws_do_not_depend_on_the_chunk_size(daily_table, daily_model, monkeypatch):
    table = mask_target(daily_table, daily_table["sol"] % 10 == 5)
    expected = fill_gaps(table, model=daily_model, draw_count=7, random_state=1)
    monkeypatch.setattr(conditioning, "MAX_CHUNK_VALUES", 2 * len(table))
    pd.testing.assert_frame_equal(fill_gaps(table, model=daily_model, draw_count=7, random_state=1), expected)


def test_fill_gaps_excludes_a_column_that_most_gaps_lack(daily_table, linear_model):
    is_gap = daily_table["sol"] % 10 == 5
    table = mask_target(daily_table, is_gap).eval("t = 200 + x").drop(columns="x")
    assert "t" in compute_gap_fill(table, model=linear_model).model.features_
    table["t"] = table["t"].mask(is_gap)
    assert "t" not in compute_gap_fill(table, model=linear_model).model.features_


def test_fill_gaps_widens_the_interval_of_a_row_without_its_feature(daily_table, daily_model):
    table = mask_target(daily_table, daily_table["sol"] % 10 == 5)
    result = compute_gap_fill(table.assign(x=table["x"].mask(table["sol"] == 305)), model=daily_model)
    widths = result.table.query("is_filled").eval("rh_p90 - rh_p10")
    assert widths[305] > 2 * widths.median()
    assert result.row_counts["rows_filled_with_fewer_features"] == 1


def test_fill_gaps_without_measurements_equals_predict(daily_table, daily_model):
    result = compute_gap_fill(daily_table.assign(rh=np.nan), model=daily_model)
    expected = daily_model.predict(daily_table)[["prediction", "p10", "p90"]]
    np.testing.assert_allclose(result.table[["rh_filled", "rh_p10", "rh_p90"]], expected)
    assert result.table["sols_to_measurement"].isna().all()
    assert result.row_counts["rows_filled_by_model_alone"] == 600


def test_fill_gaps_uses_a_quantile_model_alone_for_few_measurements(daily_table):
    model = QuantileModel("linear", features=["x"]).fit(daily_table)
    table = mask_target(daily_table[:30], daily_table["sol"][:30] % 2 == 0)
    result = compute_gap_fill(table, model=model)
    assert result.table["rh_filled"][::2].tolist() == model.predict(table)["prediction"][::2].tolist()
    assert result.row_counts["rows_filled_by_model_alone"] == 15


def test_fill_gaps_takes_the_target_from_a_fitted_model(daily_table):
    table = daily_table.rename(columns={"rh": "vapour"})
    model = KrigingModel("linear", target="vapour").fit(table)
    assert fill_gaps(table, model=model)["vapour_filled"].equals(table["vapour"])
    with pytest.raises(InputError, match="predicts 'vapour', not 'rh'"):
        fill_gaps(table, model=model, target="rh")


def test_fill_gaps_leaves_gaps_below_the_detection_limit_empty(frost_table, linear_model):
    table = mask_target(frost_table, frost_table["sol"] % 10 == 5)
    filled = fill_gaps(table, model=linear_model, target="rh_ground")
    assert filled["rh_ground_filled"].notna().equals(table["lmst"] < 6)
    assert filled["is_filled"].sum() == 6 * 6


def test_fill_gaps_leaves_dry_gaps_empty_with_a_fitted_model_and_a_given_target(frost_table, linear_model):
    table = mask_target(frost_table, frost_table["sol"] == 125)
    table.loc[(table["sol"] == 130) & (table["lmst"] == 2), "rh"] = 1.0
    first = compute_gap_fill(table, model=linear_model, target="rh_ground")
    filled = fill_gaps(table.assign(rh_ground=first.table["rh_ground"]), model=first.model)
    assert filled.query("is_filled")[["sol", "lmst"]].to_numpy().tolist() == [
        [125, hour] for hour in range(6)
    ]


def test_fill_gaps_without_rh_leaves_hours_that_never_have_a_derived_target_empty(frost_table, linear_model):
    vmr = (2 * frost_table["rh"]).where((frost_table["lmst"] < 6) & (frost_table["sol"] != 125))
    table = frost_table[["sol", "lmst", "simulated"]].assign(vmr_ppm=vmr)
    filled = fill_gaps(table, model=linear_model, target="vmr_ppm")
    assert filled["vmr_ppm_filled"].notna().equals(table["lmst"] < 6)


def test_fill_gaps_shows_rare_frost_in_the_gaps_of_frost_margin(frost_table, linear_model):
    rng = np.random.default_rng(1)
    margin = 1.2 + 3 * abs(frost_table["lmst"] - 4) + rng.normal(0, 0.8, len(frost_table))
    is_gap = frost_table["sol"] % 4 == 1
    table = frost_table[["sol", "lmst", "simulated"]].assign(frost_margin=margin.mask(is_gap))
    assert 0 < (table["frost_margin"] < 0).mean() < 0.02
    filled = fill_gaps(table, model=linear_model, target="frost_margin", draw_count=100)
    dawn_draws = filled[is_gap & (table["lmst"] == 4)].filter(like="_draw_")
    assert (dawn_draws < 0).mean(axis=None) == pytest.approx(0.067, abs=0.06)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.assign(rh=np.nan), {}, "has 0 values.*model_uri"),
        (lambda table: table[:30], {}, "has 30 values"),
        (lambda table: table.drop(columns="rh"), {}, "no column 'rh' to fill"),
        (lambda table: table.assign(rh_model=1), {}, "column 'rh_model'"),
        (lambda table: table.assign(sol=1), {}, "repeats the time"),
        (lambda table: table[:30], {"draw_count": 1}, "posterior draws need"),
        (lambda table: table, {"draw_count": -1}, "draw_count must be an integer"),
        (lambda table: table, {"quantiles": (10, 90)}, "quantiles must lie"),
        (lambda table: table, {"model": "vsn"}, "model must be a KrigingModel"),
    ],
)
def test_fill_gaps_raises_on_invalid_arguments(daily_table, change, options, message):
    with pytest.raises(InputError, match=message):
        fill_gaps(change(daily_table), **options)


@pytest.mark.parametrize("name", ["humid_nights", "dust_storm", "noise_below_zero", "identical_duplicate"])
def test_fill_gaps_keeps_every_measurement_of_a_case(cases, linear_model, name):
    table = pd.read_csv(cases / f"{name}.csv")
    filled = fill_gaps(table, model=linear_model)
    assert filled["is_filled"].equals(table["rh"].isna())
    assert filled["rh_filled"].mask(filled["is_filled"]).equals(table["rh"])


def test_fill_gaps_excludes_a_running_median_of_the_target(cases, linear_model, caplog):
    result = compute_gap_fill(pd.read_csv(cases / "leak_running_median.csv"), model=linear_model)
    assert "smooth" not in result.model.features_
    assert "smooth" in caplog.text


def test_fill_gaps_flags_unmeasured_hours_and_invalid_features_of_the_real_record(real_data, linear_model):
    truth = pd.read_csv(real_data / "rems" / "hourly.csv").query("sol < 1500").dropna(ignore_index=True)
    is_unmeasured_hour = truth["lmst"].between(2, 7)
    is_gap = truth["sol"] % 7 == 3
    table = mask_target(truth, is_unmeasured_hour | is_gap)
    invalid_index = table["rh"].dropna().index[900]
    table.loc[invalid_index, "rh"] = 2_680_332
    table.loc[is_gap, "t"] -= 273.15
    model = KrigingModel("linear", features=["t", "tsurf", "ltst_sin", "ltst_cos", "ls_sin", "ls_cos"])
    filled = fill_gaps(table, model=model)
    assert filled.loc[invalid_index, ["rh", "is_filled"]].tolist() == [2_680_332, True]
    assert filled["rh_filled"].max() < 100
    assert filled["out_of_range"][is_unmeasured_hour | is_gap].all()
    is_covered = truth["rh"].between(filled["rh_p10"], filled["rh_p90"])
    assert is_covered[is_unmeasured_hour].mean() > 0.7
    assert 0.7 < is_covered[is_gap & ~is_unmeasured_hour].mean() < 0.9
