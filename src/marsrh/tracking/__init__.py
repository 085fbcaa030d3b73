"""Runs, logged models and the registry: the only importer of MLflow."""
