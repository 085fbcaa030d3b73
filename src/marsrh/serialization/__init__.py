"""Stored models: `save_model` and `load_model`, the current schema, and a reader for each older format."""
