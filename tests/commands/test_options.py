from typing import get_args

import numpy as np
import pandas as pd
import pytest

from marsrh import InputError
from marsrh.commands.options import COMMANDS, Mission, PredictOptions, PrepareOptions, TrainOptions
from marsrh.mars.missions import MISSIONS


def build_options(command, **values):
    return COMMANDS[command](**({} if command == "prepare" else {"data": "simulated"}) | values)


@pytest.mark.parametrize(
    ("command", "values"),
    [
        ("train", {"model": "vsn,forest"}),
        ("train", {"model": []}),
        ("train", {"seed": -1}),
        ("train", {"dropout": "nan"}),
        ("train", {"dropout": 1}),
        ("train", {"batch_size": 2.5}),
        ("train", {"features": "a,,b"}),
        ("train", {"encoding_size": 8, "model": "linear"}),
        ("train", {"threshold": 0.1, "features": "t"}),
        ("train", {"mission": "viking"}),
        ("train", {"data": 3}),
        ("train", {"data": "."}),
        ("backtest", {"refit": True}),
        ("backtest", {"horizon": 0}),
        ("fill", {"draws": 10**6}),
        ("summary", {"above": "40,nan"}),
        ("summary", {"by": "ls,week"}),
        ("summary", {"ls": "1-2-3"}),
        ("summary", {"lmst": "3-"}),
        ("summary", {"gain_uncertainty": -0.1}),
        ("predict", {"quantiles": "low"}),
        ("tune", {"workers": 0}),
        ("tune", {"model": "linear"}),
        ("tune", {"trials": 3}),
        ("tune", {"workers": 2, "scheduler": "tcp://127.0.0.1:1"}),
        ("tune", {"study": "x" * 201}),
        ("prepare", {"sols": (1.5, 3)}),
        ("prepare", {"covariates": "absent.csv"}),
        ("prepare", {"output": "table.xls"}),
    ],
)
def test_options_raise_with_the_name_of_the_invalid_option(command, values):
    with pytest.raises(InputError, match=next(iter(values))):
        build_options(command, **values)


@pytest.mark.parametrize(
    ("command", "name", "spellings", "expected"),
    [
        ("train", "model", ["XGBoost, vsn", ["xgboost", "vsn"]], ("vsn", "xgboost")),
        ("train", "recipe", ["Paper"], "paper"),
        ("train", "batch_size", ["128.0", np.int64(128)], 128),
        ("train", "target", ["RH"], "rh"),
        ("train", "features", ["t, ps", pd.Index(["t", "ps"])], ("t", "ps")),
        ("prepare", "sols", ["9", 9], (9, 9)),
        ("prepare", "sols", ["9-100", "9..100", "9 : 100", (9, 100), np.array([9, 100])], (9, 100)),
        ("summary", "lmst", ["22-6.5", (22, 6.5)], (22, 6.5)),
        ("summary", "above", ["40, 60.5", [40, 60.5]], (40, 60.5)),
        ("summary", "by", ["Ls,ltst", ("ls", "ltst")], ("ls", "ltst")),
        ("forecast", "below", ["-5", -5], (-5,)),
        ("fill", "quantiles", [None, "0.1,0.9", (0.1, 0.9)], (0.1, 0.9)),
    ],
)
def test_options_take_text_and_python_values(command, name, spellings, expected):
    for spelling in spellings:
        assert getattr(build_options(command, **{name: spelling}), name) == expected


def test_every_mission_is_an_option():
    assert [TrainOptions(mission=name.upper()).mission for name in MISSIONS] == list(get_args(Mission))


def test_options_raise_if_the_output_is_the_input(tmp_path):
    (data := tmp_path / "table.csv").write_text("sol,rh\n")
    (link := tmp_path / "link.csv").symlink_to(data)
    with pytest.raises(InputError, match="is the input `data`"):
        PredictOptions(data=data, output=link)
    with pytest.raises(InputError, match="is the input `covariates`"):
        PrepareOptions(covariates=[data], output=link)


@pytest.mark.parametrize("url", ["https://me:s3cret@127.0.0.1/pds", "https://127.0.0.1/pds?token=s3cret"])
@pytest.mark.parametrize(
    ("command", "name"), [("prepare", "rems"), ("predict", "model_uri"), ("tune", "scheduler")]
)
def test_options_raise_on_credentials_without_repeating_them(command, name, url):
    with pytest.raises(InputError, match=f"{name}: the URL contains") as error:
        build_options(command, **{name: url})
    assert "s3cret" not in str(error.value)


def test_command_line_spells_python_values_as_the_command_line_does():
    options = build_options("summary", sols=(9, 100), above=[40, 60.5], anomaly=True)
    assert {"--sols=9-100", "--above=40,60.5", "--anomaly=True"} <= set(options.command_line.split())
    assert dict(build_options("summary", **options.params)) == dict(options)


def test_build_model_prefers_options_to_tuned_hyperparameters():
    model = TrainOptions(recipe="paper", eta=0.5, seed=3).build_model("xgboost", {"eta": 0.2, "max_depth": 2})
    assert (model.recipe, model.random_state) == ("paper", 3)
    assert model.hyperparameters == {"eta": 0.5, "max_depth": 2}
