"""Data sources: the PDS archives, the Mars Climate Database, covariate tables and the simulator."""
