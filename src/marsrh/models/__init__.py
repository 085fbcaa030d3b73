"""Models on tables: regression kriging, quantile regression and the baselines."""
