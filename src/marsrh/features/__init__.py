"""Feature selection, leakage detection and preprocessing."""
