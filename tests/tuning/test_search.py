"""Both samplers on a quadratic objective, whose minimum is known."""

import math
from concurrent.futures import Future
from itertools import islice

import numpy as np
import pytest
from optuna.storages import InMemoryStorage

from marsrh.models.quantile import QuantileModel
from marsrh.tuning.cross_validation import FoldScore
from marsrh.tuning.results import build_ranking, sort_results
from marsrh.tuning.search import Search
from marsrh.tuning.space import generate_points

SPACE = {"a": tuple(range(10)), "b": tuple(range(8)), "unused": (0.1, 0.2), "fixed": (7,)}


class QuadraticWorkers:
    """The MSE is lowest at a=6, b=2, and the second fold diverges at a=9."""

    def __init__(self):
        self.fit_count = 0

    def count_slots(self):
        return 2

    def submit_folds(self, model, point, folds):
        futures = [Future() for _ in folds]
        for fold, future in zip(folds, futures, strict=True):
            mse = (1 + fold) * (1 + (point["a"] - 6) ** 2 + 0.2 * (point["b"] - 2) ** 2)
            future.set_result(FoldScore(math.nan if (point["a"], fold) == (9, 1) else mse, 1.0))
        self.fit_count += len(futures)
        return futures


def build_search(storage=None, space=SPACE, seed=0):
    return Search(QuantileModel("xgboost", random_state=seed), space, storage)


def run_search(search, *arguments, workers=None, **options):
    return list(search.run(workers or QuadraticWorkers(), *arguments, **options))


@pytest.fixture(scope="module")
def finished_grid():
    search = build_search()
    run_search(search)
    return search


@pytest.fixture(scope="module")
def tpe_results():
    return run_search(build_search(), "tpe")


def test_grid_scores_each_point_once(finished_grid):
    assert [result.point for result in finished_grid.list_results()] == list(generate_points(SPACE))


def test_grid_continues_after_diverged_trials(finished_grid):
    results = finished_grid.list_results()
    assert {result.point["a"] for result in results if result.state == "failed"} == {9}
    best = build_ranking({"xgboost": results}).iloc[0]
    assert best[["a", "b", "unused", "rank", "cv_mse"]].tolist() == [6, 2, 0.1, 1, 3]
    assert best["cv_mse_std"] == pytest.approx(2.5**0.5)


def test_grid_fits_only_missing_trials(finished_grid):
    results = finished_grid.list_results()
    search = build_search()
    for result in results[:3] + results[5:]:
        search.add_result(result)
    workers = QuadraticWorkers()
    assert run_search(search, workers=workers) == results[3:5]
    assert workers.fit_count == 10


@pytest.mark.parametrize("sampler", ["grid", "tpe"])
def test_run_scores_one_trial_despite_timeout(sampler):
    assert len(run_search(build_search(), sampler, timeout=1e-9)) == 1


def test_tpe_prunes_never_repeats_and_beats_random_search():
    distances = []
    for seed in range(6):
        workers = QuadraticWorkers()
        results = run_search(build_search(seed=seed), "tpe", 25, workers=workers)
        assert len({str(result.point) for result in results}) == 25
        assert workers.fit_count == sum(len(result.mse) for result in results) < 0.9 * 125
        assert sort_results(results)[0].mse[0] == min(r.mse[0] for r in results if r.state != "failed")
        distances += [abs(result.point["a"] - 6) for result in results[8:]]
    assert np.mean(distances) < 0.75 * np.mean(np.abs(np.arange(10) - 6))


@pytest.mark.parametrize("finished_count", range(1, 13))
def test_tpe_result_does_not_depend_on_interruption(tpe_results, finished_count):
    storage = InMemoryStorage()
    list(islice(build_search(storage).run(QuadraticWorkers(), "tpe"), finished_count))
    remaining = run_search(build_search(storage), "tpe")
    assert repr(remaining) == repr(tpe_results[finished_count:])  # NaN is unequal to itself


def test_tpe_result_does_not_depend_on_timeouts(tpe_results):
    storage = InMemoryStorage()
    for _ in tpe_results:
        run_search(build_search(storage), "tpe", timeout=1e-9)
    assert repr(build_search(storage).list_results()) == repr(tpe_results)


def test_tpe_continues_from_added_results(tpe_results):
    storage = InMemoryStorage()
    run_search(search := build_search(storage), "tpe", 2)
    for result in tpe_results[2:7]:
        search.add_result(result)
    run_search(search, "tpe")
    assert [result.number for result in search.list_results()] == list(range(12))
    assert len({str(result.point) for result in search.list_results()}) == 12


@pytest.mark.parametrize("values", [(6,), (9,), (5, 6, 7, 8, 9)])
def test_tpe_exhausts_small_space(values):
    results = run_search(build_search(space={"a": values, "b": (2,)}), "tpe")
    assert sorted(result.point["a"] for result in results) == list(values)


def test_tpe_scores_initial_points_in_the_space_first():
    points = [{"a": a, "b": 1, "unused": 0.2, "fixed": 8} for a in (3, 3, 99, 4)]
    results = run_search(build_search(), "tpe", 3, initial_points=points)
    assert [result.point for result in results[:2]] == [points[0] | {"fixed": 7}, points[3] | {"fixed": 7}]


def test_compute_importance_follows_the_objective(finished_grid):
    shares = finished_grid.compute_importance()
    assert shares["a"] > 0.7
    assert shares["a"] > shares["b"] > 0.01 > shares["unused"]


def test_compute_importance_is_empty_without_variance(finished_grid):
    search = build_search()
    assert search.compute_importance() == {}
    for result in finished_grid.list_results()[:2]:
        search.add_result(result)
    assert search.compute_importance() == {}
