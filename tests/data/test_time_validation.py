import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, read_table, validate_table
from marsrh.data.schema import (
    add_solar_features,
    get_mission,
)


@pytest.fixture(params=[None, []], ids=["every column", "a model's columns"])
def validate_case(request, cases):
    def validate_file(name, transform=lambda frame: frame, **options):
        frame = transform(pd.read_csv(cases / f"{name}.csv"))
        return validate_table(frame, source="my.csv", columns=request.param, **options)

    return validate_file


def test_validate_table_raises_on_sols_of_another_epoch(validate_case):
    with pytest.raises(InputError, match=r"'ls', row 1: 321\.6 .* gives 11\d\.\d .*'utc' and drop 'sol'"):
        validate_case("sol_from_another_epoch")
    table = add_solar_features(
        validate_case("sol_from_another_epoch", lambda frame: frame.drop(columns="sol"))
    )
    assert table["ls"][0] == pytest.approx(321.57, abs=1.3)


def test_validate_table_names_mission_that_fits_sclk(validate_case):
    with pytest.raises(InputError, match=r"'SCLK'.*give mission=perseverance\."):
        validate_case("other_rover_clock")
    first = add_solar_features(validate_case("other_rover_clock", mission="perseverance")).iloc[0]
    assert (round(first["ls"]), first["mars_year"]) == (267, 36)


@pytest.mark.parametrize("name", ["utc", "terrestrial_date"])
def test_validate_table_names_mission_that_fits_dates(validate_case, name):
    def rename_utc(frame):
        return frame.rename(columns={"utc": name})

    with pytest.raises(InputError, match=r"give mission=insight\."):
        validate_case("other_lander_sol_with_utc", rename_utc)
    assert (
        get_mission(validate_case("other_lander_sol_with_utc", rename_utc, mission="insight")).name
        == "insight"
    )


def test_validate_table_raises_on_lmst_as_sol_fraction(validate_case):
    with pytest.raises(InputError, match="fractions of a sol"):
        validate_case("lmst_as_fraction_one_sol")


def test_validate_table_accepts_rows_in_first_hour():
    for lmst in ([0.1, 0.3, 0.5, 0.8, 0.95], [0, 1] * 20, [f"00:{minute:02}" for minute in range(60)]):
        assert len(validate_table(pd.DataFrame({"sol": 9, "lmst": lmst}), source="")) == len(lmst)


def test_validate_table_tolerates_rounded_ls_and_one_error(real_data):
    calendar = pd.read_csv(real_data / "rems/calendar.csv")
    calendar["ls"] = np.floor(calendar["ls"]).mask(calendar.index == 7, 12)
    assert "mission" not in validate_table(calendar, source="")
    with pytest.raises(InputError, match="give mission=curiosity"):
        validate_table(calendar, source="", mission="phoenix")


@pytest.mark.parametrize(
    ("cells", "option", "message"),
    [
        (["InSight", "insight"], "phoenix", "row 1: 'InSight' is not the option's mission"),
        (["MSL", "insight"], None, "row 2: 'insight' is not the first row's mission, curiosity"),
        (["viking", ""], None, "'viking' is not one of curiosity"),
    ],
)
def test_validate_table_raises_on_conflicting_missions(cells, option, message):
    with pytest.raises(InputError, match=message):
        validate_table(pd.DataFrame({"sol": [1, 2], "Mission": cells}), source="", mission=option)


def test_read_table_recognizes_meda_column_names(tmp_path):
    (tmp_path / "WE.CSV").write_text(
        "SCLK,LMST,LTST,LOCAL_RELATIVE_HUMIDITY,LOCAL_RELATIVE_HUMIDITY_UNCERTAINTY,HUMIDITY_LOCAL_TEMP\n"
        "693526530,00300M00:00:00.716,0300 00:31:49,5.76,999999999,208.77\n"
    )
    row = add_solar_features(read_table(tmp_path / "WE.CSV", mission="perseverance")).iloc[0]
    assert row[["sol", "rh", "hs_temp"]].tolist() == [300, 5.76, 208.77] and np.isnan(row["rh_uncertainty"])
    assert row["ltst"] * 3600 == pytest.approx(31 * 60 + 49, abs=6)


@pytest.mark.parametrize(
    "name", ["L_s", "Ls (deg)", "solar_longitude", "Solar Longitude [°]", "LsubS", "areocentric_longitude"]
)
def test_validate_table_checks_ls_under_any_spelling(validate_case, name):
    with pytest.raises(InputError, match=r"120\.0 does not agree with Curiosity's clock") as error:
        validate_case("season_named_L_s", lambda frame: frame.rename(columns={"L_s": name}))
    assert "remove" not in str(error.value)


def test_validate_table_raises_on_dates_before_every_landing(validate_case):
    with pytest.raises(InputError, match=r"before Curiosity's landing on 2012-08-06.*No other mission fits"):
        validate_case("dates_before_landing")


@pytest.mark.parametrize(
    ("utc", "mission", "hint"),
    [
        ("2008-07-01 03:00", None, r"give mission=phoenix\."),
        ("2010-07-01 03:00", None, "No other mission fits"),
        ("2015-07-01 03:00", "perseverance", r"give mission=curiosity\."),
    ],
)
def test_validate_table_suggests_only_operating_missions(utc, mission, hint):
    with pytest.raises(InputError, match=hint):
        validate_table(pd.DataFrame({"utc": [utc]}), mission=mission)
