"""The VSN, MLP, linear and XGBoost regressors: arrays in, arrays out, with no notion of time or recipe."""
