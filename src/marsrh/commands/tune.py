"""`tune`: a cross-validated search for each model, with a child run for each trial."""

import logging

import pandas as pd

from ..tracking.trials import log_search_results, open_study
from ..tuning.cross_validation import build_tuning_data, select_tuning_rows
from ..tuning.identity import compute_fingerprint, compute_study_identity
from ..tuning.search import Search
from ..tuning.space import DEFAULT_GRIDS, build_search_spaces
from ..tuning.workers import open_cluster_workers, open_local_workers
from .options import TuneOptions
from .session import Session

logger = logging.getLogger(__name__)


def run_command(options: TuneOptions, session: Session) -> pd.DataFrame:
    models = [options.build_model(regressor) for regressor in options.model if regressor in DEFAULT_GRIDS]
    spaces = build_search_spaces(models, options.grid)
    rows, features = select_tuning_rows(models[0], session.read_table())
    identity = compute_study_identity(rows, features, models[0], spaces, options.sampler)
    name = options.study or f"{options.sampler}-{compute_fingerprint(identity)}"
    params = {"features": ",".join(features), "study": name}
    session.run.log(params=params, metrics={"rows": len(rows)}, tags={"mission": rows.mission.name})
    data = build_tuning_data(models[0], rows, features)
    scheduler = options.scheduler
    pool = open_cluster_workers(data, scheduler) if scheduler else open_local_workers(data, options.workers)
    with open_study(session.run, name, identity) as study, pool as workers:
        logger.info("Study %s on %s rows of %s", name, f"{len(rows):,}", ", ".join(features))
        searches = [Search(model, spaces[model.regressor], study.storage) for model in models]
        for search in searches:
            initial_points = study.synchronize(search)
            for result in search.run(
                workers, options.sampler, options.trials, options.timeout, initial_points
            ):
                study.log_trial(result)
        ranking, sentences = log_search_results(session.run, searches)
    session.describe(
        *sentences, f"Study {name}. Next: marsrh train --data <the table> --tuned {session.run.id}"
    )
    return ranking
