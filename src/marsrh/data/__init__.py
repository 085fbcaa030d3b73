"""The standard table: its variables, parsing, validation, quality control, time grid and splits."""
