import pytest

from marsrh import KrigingModel
from marsrh.evaluation.holdout import evaluate_models, run_holdout
from marsrh.plotting import artifacts as artifacts_module
from marsrh.plotting.artifacts import build_holdout_artifacts, build_model_artifacts
from marsrh.plotting.style import RenderedFigure
from marsrh.sources.simulator import simulate

REPORT_OPTIONS = {"title": "train", "facts": {"Run": "abc123"}, "command": "marsrh train"}


@pytest.fixture(scope="module")
def table():
    """Its feature names coincide with the columns of a predictions table."""
    columns = simulate(samples=2000)[["sol", "lmst", "rh", "tsurf", "t", "simulated"]]
    return columns.rename(columns={"tsurf": "model", "t": "weight_kg"})


@pytest.fixture(scope="module")
def result(table):
    return run_holdout({"vsn": KrigingModel(hyperparameters={"max_epochs": 2})}, table)


@pytest.fixture(scope="module")
def rendered_figures():
    """The figures passed to `render_figure`, which is mocked for speed."""
    figures = []

    def record_figure(figure):
        figures.append(figure)
        return RenderedFigure(b"png", b"pdf")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(artifacts_module, "render_figure", record_figure)
        yield figures


@pytest.fixture(scope="module")
def artifacts_and_figures(result, rendered_figures):
    rendered_figures.clear()
    prebuilt = {"vsn": build_model_artifacts(result.evaluations["vsn"])}
    return build_holdout_artifacts(result, prebuilt, **REPORT_OPTIONS), list(rendered_figures)


@pytest.fixture(scope="module")
def artifacts(artifacts_and_figures):
    return artifacts_and_figures[0]


def test_build_holdout_artifacts_lists_documented_tables(artifacts):
    assert {"comparison.csv", "breakdown.csv", "selection.csv", "report.html"} <= set(artifacts.files)
    assert {path.removesuffix(".csv") for path in artifacts.model_files["vsn"] if path.endswith(".csv")} == {
        *("test_predictions", "breakdown", "importance", "importance_by_group"),
        *("weights_by_group", "weights_by_time", "responses"),
    }


def test_build_holdout_artifacts_shows_every_figure_in_report(artifacts):
    pdf_paths = [path for path in artifacts.files if path.endswith(".pdf")]
    assert len(pdf_paths) == 11
    for path in pdf_paths:
        assert f"<code>{path}</code>" in artifacts.files["report.html"]
        assert artifacts.files[path.replace(".pdf", ".png")] == b"png"


def test_build_holdout_artifacts_keeps_index_as_first_column(artifacts):
    assert artifacts.files["comparison.csv"].columns[0] == "model"
    assert artifacts.model_files["vsn"]["importance.csv"].columns[0] == "feature"


def test_build_model_artifacts_names_observations_after_target(artifacts, result):
    assert artifacts.model_files["vsn"]["test_predictions.csv"]["rh"].tolist() == result.scored.y.tolist()


def test_build_holdout_artifacts_renders_each_figure_once_with_simulated_label(
    artifacts_and_figures, get_figure_text
):
    _, figures = artifacts_and_figures
    assert [get_figure_text(figure).count("simulated data") for figure in figures] == [1] * 11


def test_build_holdout_artifacts_separates_models_of_one_regressor(table, rendered_figures):
    model = KrigingModel("linear").fit(table[:1200])
    result = evaluate_models({"version 1": model, "version 2": model}, table)
    files = build_holdout_artifacts(result, **REPORT_OPTIONS).files
    assert {"figures/linear/fig6_sols.png", "figures/linear-2/fig6_sols.png", "trained_rows.csv"} <= set(
        files
    )
    assert "Overlap with training" in files["report.html"]
