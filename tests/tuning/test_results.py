import math

from marsrh.tuning.results import TrialResult, build_ranking


def test_build_ranking_ranks_only_complete_trials():
    fold_scores = [[math.nan], [1.0, 1.0], [9.0] * 5]
    ranking = build_ranking({"mlp": [TrialResult("mlp", n, {}, mse) for n, mse in enumerate(fold_scores)]})
    assert ranking["state"].tolist() == ["complete", "pruned", "failed"]
    assert ranking["rank"].notna().tolist() == ranking["cv_mse"].notna().tolist() == [True, False, False]


def test_format_summary_gives_the_score_with_its_unit():
    result = TrialResult("mlp", 0, {"dropout": 0.1, "members": 1}, [1.0, 2, 3, 4, 5])
    assert result.format_summary(["dropout"], "%²") == "MSE 3 %², s.d. across folds 1.6, dropout=0.1"
