"""The steps that `train` and `evaluate` share: log each model as it is ready, and then the comparison."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..evaluation.holdout import HoldoutResult, ModelEvaluation
from ..plotting.artifacts import ModelArtifacts, build_holdout_artifacts, build_model_artifacts
from ..plotting.wording import format_comparison, format_finding, format_solar_ablation
from ..tracking.holdout import log_holdout_result, log_model_evaluation
from ..tracking.runs import Run
from ..tracking.stored_models import StoredModel
from .session import Session

logger = logging.getLogger(__name__)


@dataclass
class HoldoutReporter:
    """Logs to the session's run. `stored_models` are the models of `evaluate`, by name."""

    session: Session
    stored_models: Mapping[str, StoredModel] = field(default_factory=dict)
    child_runs: dict[str, Run] = field(default_factory=dict)
    artifacts: dict[str, ModelArtifacts] = field(default_factory=dict)

    def log_model(self, evaluation: ModelEvaluation) -> None:
        """Explain, plot and log one model in a child run."""
        name = evaluation.name
        self.artifacts[name] = build_model_artifacts(evaluation)
        self.child_runs[name] = log_model_evaluation(
            self.session.run, evaluation, self.artifacts[name].files, self.stored_models.get(name)
        )

    def log_result(self, result: HoldoutResult, title: str) -> list[str]:
        """Print the comparison, log it with the report, and return the paragraphs of the description."""
        run = self.session.run
        notice = " of simulated data, which say nothing about Mars" if result.table.is_simulated else ""
        comparison = format_comparison(result.comparison, result.target)
        logger.info("\n%s rows%s:\n%s\n", result.part.capitalize(), notice, comparison)
        if result.trained_comparison is not None:
            logger.info("Trained rows:\n%s\n", format_comparison(result.trained_comparison, result.target))
        if solar_ablation := format_solar_ablation(result):
            logger.info("%s\n", solar_ablation)

        facts = {key.replace("_", " ").capitalize(): value for key, value in self.session.provenance.items()}
        facts = {heading: text for heading, text in facts.items() if not heading.startswith("Model ")}
        facts |= {f"Model {name}": stored.uri for name, stored in self.stored_models.items()}
        command = self.session.options.command_line
        artifacts = build_holdout_artifacts(
            result, self.artifacts, title=title, facts=facts | {"Run": run.id}, command=command
        )
        scores = log_holdout_result(run, result, artifacts.files)
        return [format_finding(result), scores, solar_ablation, "See report.html among the artifacts."]
