"""A real MLflow server with PostgreSQL, proxied artifacts and passwords, and a real browser, on loopback."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import mlflow
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from subprocesses import (
    PROJECT_DIRECTORY,
    find_free_port,
    run_process,
    run_server,
    start_process,
    wait_for_output,
)

from marsrh.tracking.runs import open_command_run

PASSWORD = "a-long-s3cret-password"
CREDENTIALS = {"MLFLOW_TRACKING_USERNAME": "admin", "MLFLOW_TRACKING_PASSWORD": PASSWORD}
IS_ROOT = os.geteuid() == 0
REGRESSORS = ("vsn", "linear")
MLFLOW_RUN = ("mlflow", "run", PROJECT_DIRECTORY, "--env-manager", "local")
PAGE_TIMEOUT_SECONDS = 60


class TeamServer(NamedTuple):
    url: str
    directory: Path
    training_output: str


def find_executable(name):
    path = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return str(path)


def add_password(url, password=PASSWORD):
    return url.replace("//", f"//admin:{password}@")


def dump_database(uri):
    return subprocess.check_output([find_executable("pg_dump"), uri.replace("+psycopg2", "")])


@pytest.fixture(scope="module")
def postgres_uri():
    port = find_free_port()
    user = "nobody" if IS_ROOT else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as directory:

        def run_tool(name, *arguments):
            subprocess.run(
                [find_executable(name), "-D", "db", *arguments], cwd=directory, user=user, check=True
            )

        if user:
            shutil.chown(directory, user)
        run_tool("initdb", "--no-sync", "--auth=trust", "--username=mlflow", "--encoding=UTF8")
        run_tool("pg_ctl", "-l", "log", "-o", f"-F -h 127.0.0.1 -p {port} -k {directory}", "start")
        yield f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/postgres"
        run_tool("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="module")
def server(postgres_uri, real_data, tmp_path_factory):
    """A server on which two `train` commands ran concurrently."""
    directory = tmp_path_factory.mktemp("server")
    (directory / "auth.ini").write_text(
        "[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///basic_auth.db\n"
        f"admin_username = admin\nadmin_password = {PASSWORD}\nauth_cache_ttl_seconds = 60\n"
    )
    command = f"mlflow server --app-name basic-auth --workers 1 --backend-store-uri {postgres_uri}".split()
    settings = {
        "MLFLOW_AUTH_CONFIG_PATH": "auth.ini",
        "MLFLOW_FLASK_SERVER_SECRET_KEY": "only-for-this-test",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with (
        run_server(*command, "--artifacts-destination", "artifacts", cwd=directory, **settings) as (url, _),
        pytest.MonkeyPatch.context() as patch,
    ):
        data = real_data / "rems" / "nightly_peak.csv"
        work_directory = tmp_path_factory.mktemp("work")
        project_run = [*MLFLOW_RUN, "-P", f"data={data}", "-P", f"model={','.join(REGRESSORS)}"]
        direct_run = ["marsrh", "train", "--data", data, "--model", "linear", "--features", "ls_sin"]
        processes = [
            start_process(*project_run, cwd=work_directory, MLFLOW_TRACKING_URI=url, **CREDENTIALS),
            start_process(*direct_run, cwd=work_directory, MLFLOW_TRACKING_URI=add_password(url)),
        ]
        output = "".join(map(wait_for_output, processes))
        assert not list(work_directory.iterdir())
        for name, value in CREDENTIALS.items():
            patch.setenv(name, value)
        mlflow.set_tracking_uri(url)
        yield TeamServer(url, directory, output)
        mlflow.set_tracking_uri(None)


def compute_pinball_loss(version):
    metrics = mlflow.get_run(version.run_id).data.metrics
    return metrics["val_pinball_p10"] + metrics["val_mae"] / 2 + metrics["val_pinball_p90"]


def test_concurrent_commands_leave_the_right_champion(server):
    client = mlflow.MlflowClient()
    losses = list(map(compute_pinball_loss, client.search_model_versions("name='mars-rh-linear'")))
    champion = client.get_model_version_by_alias("mars-rh-linear", "champion")
    assert len(losses) == 2
    assert compute_pinball_loss(champion) <= 1.0001 * min(losses)
    assert client.get_run(champion.run_id).info.artifact_uri.startswith("mlflow-artifacts:")


def test_train_prints_and_stores_no_password(server, postgres_uri):
    assert f"Open {server.url}/#/experiments/" in server.training_output
    assert PASSWORD not in server.training_output
    dump = dump_database(postgres_uri)
    files = [path.read_bytes() for path in (server.directory / "artifacts").rglob("*") if path.is_file()]
    assert b"test_coverage_80" in dump
    assert len(files) > 100
    assert not any(PASSWORD.encode() in content for content in (dump, *files))


def test_mlflow_run_password_is_erased_from_a_database(server, postgres_uri, tmp_path):
    command = [*MLFLOW_RUN, "-e", "prepare", "-P", "rems=https://me:typed-s3cret@127.0.0.1:1/pds"]
    run_process(*command, cwd=tmp_path, expect_failure=True, MLFLOW_TRACKING_URI=postgres_uri)
    dump = dump_database(postgres_uri)
    assert b"rems\thttps://127.0.0.1:1/pds" in dump
    assert b"typed-s3cret" not in dump


def test_open_command_run_warns_of_a_password_that_a_server_keeps(server, monkeypatch):
    client = mlflow.MlflowClient()
    run_id = client.create_run("0").info.run_id
    client.log_param(run_id, "rems", "https://me:other@127.0.0.1:1/pds")
    monkeypatch.setenv("MLFLOW_RUN_ID", run_id)
    with open_command_run("prepare", "marsrh prepare") as run:
        assert "Change the password" in run.warnings[0]


def test_wrong_password_gives_a_message_without_it(server, tmp_path):
    uri = add_password(server.url, "n0t-the-password")
    output = run_process("marsrh", "train", cwd=tmp_path, expect_failure=True, MLFLOW_TRACKING_URI=uri)
    assert "401" in output
    assert "n0t-the-password" not in output


def test_every_command_works_on_a_server(server, real_data, tmp_path):
    (tmp_path / "grid.yaml").write_text("max_depth: [1, 2]")
    script = f"""
import marsrh, mlflow
data = "runs:/" + marsrh.prepare(rems={str(real_data / "rems" / "nightly_peak.csv")!r}).run_id
linear = "models:/mars-rh-linear@champion"
marsrh.select(data=data)
marsrh.evaluate(data=data, model_uri=linear)
marsrh.fill(data=data, model_uri=linear)
marsrh.backtest(data=data, model="linear")
marsrh.summary(data=data, model_uri=linear, draws=20)
marsrh.forecast(data=data, model_uri=linear, draws=20)
marsrh.tune(data=data, model="xgboost", grid="grid.yaml")
table = marsrh.predict(data=data).table
assert (mlflow.pyfunc.load_model("models:/mars-rh-vsn@champion").predict(table)["p90"] == table["p90"]).all()
"""
    run_process(sys.executable, "-c", script, cwd=tmp_path, MLFLOW_TRACKING_URI=server.url, **CREDENTIALS)
    stages = mlflow.search_runs(["0"], "attributes.status = 'FINISHED'")["tags.stage"].dropna()
    assert set(stages) == {
        "prepare",
        "select",
        "train",
        "tune",
        "evaluate",
        "predict",
        "fill",
        "backtest",
        "summary",
        "forecast",
    }


@pytest.fixture(scope="module")
def browser(server):
    options = webdriver.ChromeOptions()
    options.binary_location = find_executable("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    for flag in [*flags.split(), "disable-component-update", "window-size=1500,1000"]:
        options.add_argument(f"--{flag}")
    if IS_ROOT:
        options.add_argument("--no-sandbox")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with webdriver.Chrome(options, webdriver.ChromeService(find_executable("chromedriver"))) as driver:
        driver.get(add_password(server.url))  # logs in
        yield driver


def get_page_text(browser):
    return browser.find_element(By.TAG_NAME, "body").text


def wait_until(browser, condition):
    return WebDriverWait(browser, PAGE_TIMEOUT_SECONDS).until(lambda _: condition())


def wait_for_texts(browser, *texts):
    wait_until(browser, lambda: all(text in get_page_text(browser) for text in texts))


@pytest.fixture
def open_page(browser, server):
    def open_page(path, *expected_texts):
        browser.switch_to.default_content()
        browser.get(f"{server.url}/#/{path}")
        wait_for_texts(browser, *expected_texts)

    return open_page


@pytest.fixture(scope="module")
def runs(server):
    """The runs that `mlflow run` started: "parent", and a child for each regressor."""
    client = mlflow.MlflowClient()
    (parent,) = client.search_runs(["0"], "tags.stage = 'train' and tags.mlflow.source.type = 'PROJECT'")
    children = client.search_runs(["0"], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    return {"parent": parent} | {run.data.params["model"]: run for run in children}


def test_ui_lists_runs_with_readable_descriptions(open_page, browser, runs):
    open_page("experiments/0/runs", "train best on nightly_peak.csv")
    assert "&#" not in get_page_text(browser)
    child_names = [f"{regressor} best on nightly_peak.csv" for regressor in REGRESSORS]
    open_page(f"experiments/0/runs/{runs['parent'].info.run_id}", "vsn_test_mse", "%²", *child_names)


def test_ui_shows_user_text_as_text(open_page, browser):
    text = "x <b>b</b> <div>d</div> *e* _f_ [g](#/h) ![i](j) k`k` &amp; ~~l~~ :smile: m\\ www.example.org end"
    with open_command_run("train", "marsrh train") as run:
        run.describe(text)
    open_page(f"experiments/0/runs/{run.id}", "org end")
    assert text in re.sub(" +", " ", get_page_text(browser))


def test_ui_compares_the_models(open_page, browser, runs):
    children = [runs[regressor] for regressor in REGRESSORS]
    run_ids = ",".join(f'"{run.info.run_id}"' for run in children)
    open_page(f'compare-runs?runs=[{run_ids}]&experiments=["0"]', "Comparing 2 Runs", "test_crps")
    numbers = [float(line) for line in re.findall(r"^\d+\.?\d*$", get_page_text(browser), re.MULTILINE)]
    for run in children:
        assert pytest.approx(run.data.metrics["test_crps"], rel=2e-3) in numbers


def test_ui_shows_figures_and_the_report(open_page, browser, runs):
    open_page(
        f"experiments/0/runs/{runs['vsn'].info.run_id}/artifacts/figures/fig7a_weights.png", "fig7a_weights"
    )
    has_image = "return [...document.images].some(image => image.naturalWidth > 1000)"
    wait_until(browser, lambda: browser.execute_script(has_image))
    open_page(f"experiments/0/runs/{runs['parent'].info.run_id}/artifacts/report.html", "report.html")
    browser.switch_to.frame(wait_until(browser, lambda: browser.find_element(By.TAG_NAME, "iframe")))
    wait_for_texts(browser, "log climatology", "marsrh train")
    browser.find_element(By.LINK_TEXT, "Terms").click()
    wait_until(browser, lambda: browser.execute_script("return scrollY > 1000"))


def test_ui_shows_the_registered_model(open_page, browser):
    open_page("models", "mars-rh-vsn", "champion")
    texts = ["the champion", "nightly_peak.csv", "Valid range", "Test MSE", "mlflow.pyfunc.load_model"]
    open_page("models/mars-rh-vsn/versions/1", "vsn-best-on-nightly_peak-csv", *texts)
    open_page("models/mars-rh-vsn", "Version 1 ", "models:/mars-rh-vsn@champion", "It needs the columns")
    model_id = mlflow.MlflowClient().get_model_version("mars-rh-vsn", "1").source.removeprefix("models:/")
    open_page(f"experiments/0/models/{model_id}", "mars-rh-vsn", "test_mse")
    assert "Not registered" not in get_page_text(browser)
