"""Climate variables: the Mars Climate Database, or a table from any climate model."""
