"""Registering a version, moving the champion aliases, and writing the outcome on the model's pages."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ..exceptions import InputError, redact_credentials
from .champion import compare_ranks, decide_promotion
from .store import get_database_path
from .stored_models import load_stored_model
from .versions import (
    CHAMPION_ALIAS,
    format_resolution_alias,
    format_time_resolution,
    format_version_uri,
    get_champions,
    list_recent_versions,
    read_champion_predictions,
    read_version_summary,
)

MAX_PAGE_LENGTH = 5_000  # of a description in MLflow's registry
DEFAULT_PAGE_0_1_0 = "Made by `marsrh train`."


class ChallengeResult(NamedTuple):
    alias: str  # the one that the version competed for
    champion_version: str  # which has that alias now
    verdict: str


def register_version(
    name: str, model_uri: str, run_id: str, card: str, tags: Mapping[str, str]
) -> ModelVersion:
    """Register a logged model. `tags` holds what the champion rules read, and `card` is Markdown."""
    client = mlflow.MlflowClient()
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    model_id = model_uri.removeprefix("models:/")
    tags = {**tags, "judged": "false"}
    version = client.create_model_version(name, model_uri, run_id, tags, description=card, model_id=model_id)
    link = json.dumps([{"name": name, "version": version.version}])
    client.set_logged_model_tags(model_id, {"mlflow.modelVersions": link})
    return version


def select_alias(champions: Mapping[str, ModelVersion], time_resolution: str | None) -> str:
    """Return the alias for which a version competes: hourly and daily models are not comparable."""
    champion = champions.get(CHAMPION_ALIAS)
    if (
        champion is None
        or time_resolution is None
        or _get_time_resolution(champion) in (None, time_resolution)
    ):
        return CHAMPION_ALIAS
    return format_resolution_alias(time_resolution)


def update_champion_aliases(own_version: ModelVersion) -> ChallengeResult:
    """Let the versions that are not yet judged challenge the champions, in their order.

    The registry has no compare-and-set. Concurrent commands therefore also judge each other's versions, and
    read again after they write, so that the last writer leaves the right champion.
    """
    client = mlflow.MlflowClient()
    name = own_version.name
    own_number = int(own_version.version)
    pending = [int(version.version) for version in list_recent_versions(name) if _is_pending(version)]
    verdicts = {number: f"Version {number} was overtaken by a later one." for number in pending}
    while True:
        champions = get_champions(name)
        winners = _run_challenges(name, champions, min([own_number, *pending]), verdicts)
        changes = {alias: winner for alias, winner in winners.items() if winner is not champions.get(alias)}
        if not changes:
            break
        for alias, winner in changes.items():
            client.set_registered_model_alias(name, alias, str(winner.version))
    for number, verdict in verdicts.items():
        _publish_verdict(client.get_model_version(name, str(number)), verdict)
    verdict = client.get_model_version(name, str(own_number)).tags.get("verdict", "")
    _update_model_page(client.get_model_version(name, champions[CHAMPION_ALIAS].version), verdict)
    alias = select_alias(champions, _get_time_resolution(own_version))
    return ChallengeResult(alias, str(champions.get(alias, champions[CHAMPION_ALIAS]).version), verdict)


def format_announcement(version: ModelVersion, result: ChallengeResult) -> str:
    """Return the terminal's message, with a command that overrides the verdict."""
    registered = f"Registered {version.name} version {version.version}"
    if result.champion_version == str(version.version):
        return f"{registered}, now models:/{version.name}@{result.alias}. {result.verdict}"
    call = f"set_registered_model_alias('{version.name}', '{result.alias}', {version.version})"
    return (
        f"{registered}. The {result.alias} stays version {result.champion_version}. {result.verdict} "
        f'To move it:\n  python -c "import mlflow; mlflow.MlflowClient().{call}"'
    )


def _is_pending(version: ModelVersion) -> bool:
    return version.tags.get("judged") == "false"


def _get_time_resolution(version: ModelVersion) -> str | None:
    """Versions of earlier releases lack the tag, and get it from their model."""
    if "time_resolution" not in version.tags:
        try:
            resolution = format_time_resolution(
                load_stored_model(format_version_uri(version)).model.is_hourly_
            )
        except InputError:
            return None
        mlflow.MlflowClient().set_model_version_tag(
            version.name, version.version, "time_resolution", resolution
        )
        version.tags["time_resolution"] = resolution
    return version.tags["time_resolution"]


def _run_challenges(
    name: str, champions: Mapping[str, ModelVersion], first_number: int, verdicts: dict[int, str]
) -> dict[str, ModelVersion]:
    """The winner of each alias after the versions from `first_number` on. Records their `verdicts`."""
    winners = dict(champions)
    for version in list_recent_versions(name):
        number = int(version.version)
        is_foreign = "judged" not in version.tags  # registered by other means, without validation rows
        if number < first_number or (is_foreign and winners):
            continue
        alias = select_alias(winners, _get_time_resolution(version))
        if alias != CHAMPION_ALIAS and _outranks(version, winners[CHAMPION_ALIAS]):
            alias = CHAMPION_ALIAS
        if alias in champions and number <= int(champions[alias].version):
            continue
        should_promote, verdicts[number] = _challenge_champion(version, winners.get(alias), alias)
        if should_promote:
            winners[alias] = version
    return winners


def _outranks(challenger: ModelVersion, champion: ModelVersion) -> bool:
    decision = compare_ranks(read_version_summary(champion), read_version_summary(challenger))
    return decision is not None and decision.should_promote


def _challenge_champion(
    challenger: ModelVersion, champion: ModelVersion | None, alias: str
) -> tuple[bool, str]:
    subject = f"Version {challenger.version}"
    if champion is None:
        return True, f"{subject} became the {alias}, as there was none."
    decision = decide_promotion(
        read_version_summary(champion),
        read_version_summary(challenger),
        read_champion_predictions(challenger, champion),
    )
    outcome = "took the alias from" if decision.should_promote else "left the alias with"
    return (
        decision.should_promote,
        f"{subject} {outcome} version {champion.version}, because {decision.reason}.",
    )


def _publish_verdict(version: ModelVersion, verdict: str) -> None:
    """Add the verdict and the loading code to the version's page, after its first paragraph."""
    if not _is_pending(version):
        return
    client = mlflow.MlflowClient()
    result, _, details = str(version.description).partition("\n\n")
    page = _join_page(result, verdict, _format_loading_code(format_version_uri(version)), details)
    if "mlflow.pyfunc.load_model(" not in details:  # a concurrent command may have written it
        client.update_model_version(version.name, version.version, page)
    client.set_model_version_tag(version.name, version.version, "verdict", verdict)
    client.set_model_version_tag(version.name, version.version, "judged", "true")


def _update_model_page(champion: ModelVersion, latest_verdict: str) -> None:
    """Copy the champion's page to the registered model's, unless a user has written that one."""
    client = mlflow.MlflowClient()
    alias_uri = f"models:/{champion.name}@{CHAMPION_ALIAS}"
    page = (champion.description or "").replace(format_version_uri(champion), alias_uri)
    if alias_uri not in page:  # a version of release 0.1.0, or one registered by other means
        page = _join_page(latest_verdict, _format_loading_code(alias_uri), page)
    current_page = client.get_registered_model(champion.name).description
    is_generated = not current_page or alias_uri in current_page or current_page == DEFAULT_PAGE_0_1_0
    if is_generated and page != current_page:
        client.update_registered_model(champion.name, _join_page(page))


def _format_loading_code(model_uri: str) -> str:
    database_path = get_database_path()
    tracking_uri = (
        f"sqlite:///{database_path}" if database_path else redact_credentials(mlflow.get_tracking_uri())
    )
    literal = json.dumps(tracking_uri, ensure_ascii=False).replace("`", r"\x60")  # or it could end the block
    return (
        "```python\n"
        "import mlflow\n"
        f"mlflow.set_tracking_uri({literal})\n"
        f'model = mlflow.pyfunc.load_model("{model_uri}")\n'
        "print(model.predict(model.input_example))  # or your own DataFrame\n"
        "```"
    )


def _join_page(*paragraphs: str) -> str:
    page = "\n\n".join(filter(None, paragraphs))
    return page if len(page) <= MAX_PAGE_LENGTH else page[:MAX_PAGE_LENGTH].rpartition("\n")[0]
