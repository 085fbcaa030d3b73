import re
from math import inf
from pathlib import Path

import pandas as pd
import pytest

from marsrh.data.columns import SOLAR_FEATURES, list_candidate_features
from marsrh.data.variables import GASES, VARIABLES, get_bounds, get_label, get_valid_range, is_direction
from marsrh.io.limits import SIZE_LIMITS

DOCS = Path(__file__).parents[2] / "docs"


def parse_manual_entries():
    """Yield each name in the manual's list with its heading, unit and description."""
    for section in (DOCS / "variables.md").read_text(encoding="utf-8").split("\n## ")[1:]:
        heading, *items = (" ".join(item.split()) for item in section.split("\n- "))
        for item in items:
            for name, description in re.findall(r"`(\w+)` ?([^;`]*)", item):
                if "<gas>" in item:
                    for prefix, unit in re.findall(r"`(\w+)_<gas>`[^(]*\((.*?)\)", item):
                        yield f"{prefix}_{name}", (heading, unit, None)
                else:
                    yield name, (heading, item.partition("`")[0].removesuffix(": "), description)


def test_manual_lists_every_variable():
    manual = dict(parse_manual_entries())
    assert sorted(manual) == sorted(VARIABLES)
    for name, (heading, unit, description) in manual.items():
        variable = VARIABLES[name]
        assert variable.source.lower() in heading.lower()
        if variable.is_rms:
            assert unit.startswith("Day-to-day RMS")
        else:
            assert (unit or "1") == (variable.unit or "1"), name
            assert name[4:] in GASES or description.lower() in ("", variable.description.lower()), name


def test_manual_states_every_size_limit():
    manual = " ".join((DOCS / "table.md").read_text(encoding="utf-8").split())
    assert [name for name, limit in SIZE_LIMITS.items() if f"{limit:,} {name}" not in manual] == []


def test_registry_has_all_mcd_and_solar_variables():
    sources = {name: variable.source for name, variable in VARIABLES.items()}
    assert list(sources.values()).count("MCD") == 85 + 6  # extra and main outputs, `mcd_humidity`, no `ls`
    assert [name for name in sources if sources[name] == "computed"] == list(SOLAR_FEATURES)
    assert [name for name in VARIABLES if VARIABLES[name].is_rms] == [
        name for name in VARIABLES if "rms" in name
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rho", "Air density, modelled (kg m⁻³)"),
        ("obs_air_temp", "Measured air temperature (K)"),
        ("ls", "Solar longitude Ls (°)"),
        ("sol", "Sol"),
        ("rh_p97.5", "Relative humidity, percentile 97.5 (%)"),
        ("$x<", "$x<"),
        ("value", "value"),
    ],
)
def test_get_label_gives_description_and_unit(name, expected):
    assert get_label(name) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, (0, 100)) for name in ("rh", "RH", "rh_filled")),
        ("vmr_ppm", (0, 1e6)),
        ("brine_possible", (0, 1)),
        *((name, (-inf, inf)) for name in ("frost_margin", "u", "mine", "value", "T")),
    ],
)
def test_get_bounds_gives_physical_bounds(name, expected):
    assert get_bounds(name) == expected


def test_get_valid_range_allows_rh_noise_below_zero():
    assert get_valid_range("rh") == (-5, 150)


@pytest.mark.parametrize(
    "name", ["wind_dir", "WDIR", "Wind direction (deg)", "windDirection", "wd_10m", "psi_s"]
)
def test_is_direction_accepts_angle_names(name):
    assert is_direction(name)


@pytest.mark.parametrize(
    "name", ["wind", "wind_speed", "wind_dir_sin", "direct_flux", "flux_dir", "nadir", "sza"]
)
def test_is_direction_rejects_other_names(name):
    assert not is_direction(name)


@pytest.mark.parametrize(
    "outputs",
    [
        "prediction p10 p90 p2.5 p5 out_of_range weight_t",
        "prediction observed crps period lead_sols probability_above_40",
        "rh_filled rh_p2.5 rh_p50 rh_model rh_draw_7 is_filled sols_to_measurement",
        "ps_filled ps_p10 ps_model is_filled",
        "peak peak_p97.5 peak_lmst minimum minimum_p10 probability_below_0",
    ],
)
def test_list_candidate_features_excludes_outputs(outputs):
    rows = pd.DataFrame(1.0, [0], ["sol", "rh", "rh_uncertainty", "elevation_m", "tau_880", *outputs.split()])
    assert list_candidate_features(rows, "rh") == ["elevation_m", "tau_880"]


def test_list_candidate_features_keeps_own_columns_named_like_outputs():
    names = ["p1", "value", "duration", "t_model", "ps_p95"]
    assert list_candidate_features(pd.DataFrame(1.0, [0], names), "rh") == names
