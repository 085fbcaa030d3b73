"""Scores of predictions: metrics, model comparison, holdout, backtest and gap validation."""
