import numpy as np
import pandas as pd
import pytest

from marsrh import read_table
from marsrh.data.columns import list_candidate_features
from marsrh.data.name_rules import get_name_exclusion_reason
from marsrh.data.water import (
    DERIVED_VARIABLES,
    add_derived_variables,
    compute_mcd_humidity,
    is_below_detection_limit,
)
from marsrh.mars.missions import CURIOSITY, PERSEVERANCE

DAWN = {
    "sol": 10,
    "lmst": 5.0,
    "rh": 33.45,
    "hs_temp": 196.99,
    "obs_pressure": 762.82,
    "obs_ground_temp": 190.6,
}


def derive_row(*dropped_names, **changes):
    table = add_derived_variables(pd.DataFrame([DAWN | changes]).drop(columns=list(dropped_names)))
    return table.filter(DERIVED_VARIABLES).iloc[0].dropna().to_dict()


def test_add_derived_variables_matches_worked_example():
    expected = dict(zip(DERIVED_VARIABLES, [44.562, 190.308, 0.2916, 95.18, 0.4840, 0], strict=True))
    assert derive_row() == pytest.approx(expected, rel=1e-3)


def test_add_derived_variables_substitutes_no_missing_measurement():
    others = {"t": 197.0, "tsurf": 190.0, "ps": 760.0, "obs_air_temp": 197.0}
    assert derive_row("hs_temp", **others) == {}
    assert list(derive_row("obs_ground_temp", **others)) == ["vmr_ppm", "frost_point"]
    assert list(derive_row("obs_ground_temp", "obs_pressure", **others)) == ["frost_point"]


@pytest.mark.parametrize(
    "change", [{"rh": 4.9}, {"rh": 2680332}, {"rh": np.nan}, {"hs_temp": 260}, {"hs_temp": -76}]
)
def test_add_derived_variables_skips_unreliable_reading(change):
    assert derive_row(**change) == {}


def test_add_derived_variables_warns_about_other_unit(caplog):
    assert "vmr_ppm" not in derive_row(obs_pressure=7.6)
    assert "obs_pressure outside 100 to 2000 Pa" in caplog.text


def test_add_derived_variables_keeps_given_column():
    assert derive_row(vmr_ppm=1.0)["vmr_ppm"] == 1


def test_derived_variables_are_never_selected():
    names = list_candidate_features(add_derived_variables(pd.DataFrame([DAWN | {"t": 200.0}])), "rh")
    assert [name for name in names if not get_name_exclusion_reason(name, "rh")] == ["t"]


def test_is_below_detection_limit_depends_on_mission():
    assert is_below_detection_limit([0, 2, 5, np.nan], CURIOSITY).tolist() == [True, True, False, False]
    assert is_below_detection_limit([0, 2, 5, np.nan], PERSEVERANCE).tolist() == [True, False, False, False]


def test_compute_mcd_humidity_requires_all_inputs():
    table = pd.DataFrame({"vmr_h2o": [57.356e-6], "t": 200.0, "ps": 850.0})
    assert compute_mcd_humidity(table) == pytest.approx([30], abs=1e-3)
    assert compute_mcd_humidity(table.assign(p=425.0)) == pytest.approx([15], abs=1e-3)
    assert [compute_mcd_humidity(table.drop(columns=name)) for name in table] == [None] * 3


def test_add_derived_variables_matches_meda_archive(real_data):
    table = add_derived_variables(read_table(real_data / "meda" / "minutes.csv", mission="perseverance"))
    medians = table[table.lmst.between(2, 6)].groupby("sol").vmr_ppm.median()
    ratios = (medians / pd.read_csv(real_data / "meda" / "night_vmr.csv", index_col="sol").vmr_ppm).dropna()
    assert len(ratios) > 30
    assert ratios.between(0.98, 1.02).mean() >= 0.75
    assert table.vmr_ppm[table.lmst.between(9, 19)].isna().all()
