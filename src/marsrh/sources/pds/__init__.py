"""The archives of REMS and MEDA in the Planetary Data System, reduced to humidity samples."""
