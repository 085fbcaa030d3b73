import uuid

import mlflow
import pandas as pd
import pytest

from marsrh.tracking.registry import format_announcement, register_version, update_champion_aliases
from marsrh.tracking.runs import Run
from marsrh.tracking.versions import RENAMED_COLUMNS, VALIDATION_FILE, build_registered_name, get_champions

TAGS = {
    "data_digest": "a",
    "simulated": "false",
    "target": "rh",
    "recipe": "best",
    "refit": "false",
    "time_resolution": "hourly",
}


@pytest.fixture
def name():
    return f"model-{uuid.uuid4().hex}"


@pytest.fixture
def add_version(module_store, name):
    def add_version(error, column_names=None, **tags):
        """Register a version whose every prediction has this error."""
        run = Run(module_store.create_run("0"))
        rows = pd.DataFrame({"sol": range(20), "lmst": 1.0, "observed": 0.0, "baseline": 99.0})
        rows = rows.assign(prediction=error, p10=error, p90=error)
        run.log_artifacts({VALIDATION_FILE: rows.rename(columns=column_names or {})})
        uri = module_store.create_logged_model("0").model_uri
        return register_version(name, uri, run.id, f"Error {error}.\n\nDetails.", TAGS | tags)

    return add_version


def get_champion_after(version):
    return int(update_champion_aliases(version).champion_version)


def get_aliases(name):
    return {alias: int(version.version) for alias, version in get_champions(name).items()}


def test_update_champion_aliases_respects_an_alias_moved_by_the_user(add_version, module_store, name):
    assert [get_champion_after(add_version(error)) for error in (5, 1)] == [1, 2]
    module_store.set_registered_model_alias(name, "champion", "1")
    assert get_champion_after(add_version(7)) == 1


def test_format_announcement_gives_a_command_that_moves_the_alias(add_version, name):
    get_champion_after(add_version(5))
    version = add_version(7)
    message = format_announcement(version, update_champion_aliases(version))
    assert "stays version 1" in message
    assert "3.5 against the champion's 2.5" in message
    exec(message.split('"')[1])
    assert get_aliases(name) == {"champion": 2}


@pytest.mark.parametrize(("errors", "expected"), [((5, 3), 3), ((3, 5), 2)])
@pytest.mark.parametrize("late_index", [0, 1])
def test_update_champion_aliases_survives_a_concurrent_writer(
    add_version, module_store, name, monkeypatch, errors, expected, late_index
):
    get_champion_after(add_version(9))
    versions = [add_version(error) for error in errors[: late_index + 1]]
    set_alias = mlflow.MlflowClient.set_registered_model_alias

    def set_alias_after_other_command(*arguments):
        monkeypatch.setattr(mlflow.MlflowClient, "set_registered_model_alias", set_alias)
        assert get_champion_after(versions[0] if late_index else add_version(errors[1])) == expected
        set_alias(*arguments)

    monkeypatch.setattr(mlflow.MlflowClient, "set_registered_model_alias", set_alias_after_other_command)
    assert get_champion_after(versions[late_index]) == expected
    page = module_store.get_registered_model(name).description
    assert page.startswith(f"Error 3.\n\nVersion {expected} took the alias")
    assert page.count("load_model") == 1


def test_update_champion_aliases_judges_the_version_of_a_killed_command(add_version):
    get_champion_after(add_version(9))
    add_version(1)
    assert get_champion_after(add_version(5)) == 2


def test_update_champion_aliases_keeps_a_champion_for_each_time_resolution(add_version, name):
    for error, resolution in [(5, "daily"), (9, "hourly"), (3, "hourly"), (4, "hourly"), (4, "daily")]:
        update_champion_aliases(add_version(error, time_resolution=resolution))
    assert get_aliases(name) == {"champion": 5, "champion-hourly": 3}


def test_update_champion_aliases_replaces_a_simulated_champion_of_another_resolution(add_version, name):
    update_champion_aliases(add_version(1, simulated="true"))
    assert update_champion_aliases(add_version(5, time_resolution="daily")).alias == "champion"
    assert get_aliases(name) == {"champion": 2}


@pytest.mark.parametrize(("error", "expected"), [(3, 2), (7, 1)])
def test_update_champion_aliases_reads_validation_rows_of_release_0_2_0(add_version, error, expected):
    get_champion_after(add_version(5, column_names={new: old for old, new in RENAMED_COLUMNS.items()}))
    assert get_champion_after(add_version(error)) == expected


def test_update_champion_aliases_keeps_a_page_written_by_the_user(add_version, module_store, name):
    get_champion_after(add_version(9))
    module_store.update_registered_model(name, "Ours.")
    assert get_champion_after(add_version(1)) == 2
    assert module_store.get_registered_model(name).description == "Ours."


def test_build_registered_name_follows_target_and_mission():
    assert build_registered_name("mlp", "ps") == "mars-ps-mlp"
    assert build_registered_name("vsn", "rh", "insight") == "mars-insight-rh-vsn"


def test_build_registered_name_is_valid_and_distinct_for_any_target(module_store):
    for target in [
        "rh",
        "insight-rh",
        "insight_rh",
        "a/b",
        "a:b",
        "a@b",
        "a,b",
        'it\'s "x" %',
        "é",
        "ü",
        "x" * 999,
    ]:
        name = build_registered_name("vsn", target)
        module_store.create_registered_model(name)  # raises on a duplicate
        assert get_champion_after(module_store.create_model_version(name, "nowhere")) == 1
        assert name != "mars-insight-rh-vsn"
        assert not set(name) & set("/:@, ")
