import pytest

from marsrh import InputError, QuantileModel
from marsrh.regressors.config import PAPER_HYPERPARAMETERS
from marsrh.tuning.space import (
    DEFAULT_GRIDS,
    build_search_spaces,
    count_points,
    generate_points,
    list_searched_names,
)

DEFAULT_SPACES = build_search_spaces([QuantileModel(regressor) for regressor in DEFAULT_GRIDS])


@pytest.fixture
def read_spaces(tmp_path):
    def read_spaces(text, models=None, encoding="utf-8"):
        (tmp_path / "grid.yaml").write_bytes(text.encode(encoding))
        return build_search_spaces(models or [QuantileModel("vsn")], tmp_path / "grid.yaml")

    return read_spaces


def test_default_spaces_have_equally_many_points():
    assert [count_points(space) for space in DEFAULT_SPACES.values()] == [54] * 3


@pytest.mark.parametrize(("regressor", "width"), [("vsn", "encoding_size"), ("mlp", "mlp_dimension")])
def test_default_network_spaces_have_the_four_axes_of_the_paper(regressor, width):
    assert list_searched_names(DEFAULT_SPACES[regressor]) == [width, "batch_size", "learning_rate", "dropout"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("learning_rate: [0.001, 0.01]\nbatch_size: 64\n", "utf-8"),
        ("learning_rate: [1e-2, 1e-3, '0.001']\r\nbatch_size: [064]  # größer?\r\n", "utf-8-sig"),
        ("Learning-Rate:\n  - 1E-3\n  - .01\nbatch_size: 64.0", "utf-16"),
        ("---\nVSN:\n  learning_rate: [0.001, 0.01]\n  batch_size: 64\nxgboost: {eta: 1}", "utf-8"),
        ("batch_size: 64\nlearning_rate: 5\nvsn: {learning_rate: [0.001, 0.01]}", "utf-8"),
        ('{"learning_rate": [1e-3, 0.01], "batch_size": [64]}', "utf-8"),
    ],
)
def test_build_search_spaces_reads_each_spelling(read_spaces, text, encoding):
    points = list(generate_points(read_spaces(text, encoding=encoding)["vsn"]))
    defaults = PAPER_HYPERPARAMETERS["vsn"]
    assert points == [defaults | {"batch_size": 64, "learning_rate": rate} for rate in (0.001, 0.01)]
    assert isinstance(points[0]["batch_size"], int)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected lines"),
        ("- 1\n- 2", "expected lines"),
        ("dropout: [0.1", "not YAML"),
        ("dropout: " + "[" * 1200, "not YAML"),
        ("dropout: 0.1\nlearning_rat: [1]", "'learning_rat' cannot be searched"),
        ("eta: [0.1]", "'eta' cannot be searched for model=vsn"),
        ("members: [1, 2]", "'members' cannot be searched"),
        ("dropout: 0.1\ndropout: 0.2", "a key appears twice"),
        ("dropout: [0.1, 1]", "dropout=1.0 is not valid"),
        ("dropout: 0,1", "'0,1' is not valid"),
        ("dropout:", "'' is not valid"),
        ("dropout: []", "no values"),
        ("dropout: {low: 0}", "single value"),
        ("batch_size: [true]", "must be an integer"),
        ("learning_rate: .nan", "must be a number"),
        ("learning_rate: inf", "must be a number"),
        ("mlp: {dropout: 2}\nvsn: {dropout: 0}", "dropout=2.0 is not valid"),
        ("mlp: {dropout: 0}", "no values for model=vsn"),
        (f"batch_size: {list(range(1, 102))}\nencoding_size: {list(range(2, 102))}", "10,100 points"),
        ("#" * 100_001, "bytes"),
    ],
    ids=lambda value: value[:25],
)
def test_build_search_spaces_raises_on_invalid_grid(read_spaces, text, message):
    with pytest.raises(InputError, match=f"(?s)grid.yaml: .*{message}"):
        read_spaces(text)


def test_build_search_spaces_holds_given_hyperparameters_fixed(read_spaces):
    model = QuantileModel("vsn", hyperparameters={"dropout": 0.2})
    space = read_spaces("dropout: [0, 0.5]\nbatch_size: [8, 16]", [model])["vsn"]
    assert space["dropout"] == (0.2,)
    assert list_searched_names(space) == ["batch_size"]


def test_build_search_spaces_keeps_the_default_grid_of_an_omitted_model(read_spaces):
    spaces = read_spaces("dropout: [0, 0.5]", [QuantileModel("mlp"), QuantileModel("xgboost")])
    assert spaces["xgboost"] == DEFAULT_SPACES["xgboost"]


def test_generate_points_groups_points_that_share_a_compiled_program(read_spaces):
    space = read_spaces("dropout: [0, 0.5]\nbatch_size: [8, 16]\nencoding_size: [4, 8]")["vsn"]
    shapes = [(point["encoding_size"], point["batch_size"]) for point in generate_points(space)]
    assert shapes == sorted(shapes)
