"""Results derived from a table and a model: filled gaps, summaries, trends and forecasts."""
