"""Hyperparameter search with Optuna: spaces, cross-validation, samplers, workers and results."""
