"""The tracked commands. Each has a module of its name, which is imported only to run it."""
