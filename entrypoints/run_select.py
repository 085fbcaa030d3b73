"""The MLflow entry point `select`."""

from launcher import run_entry_point

if __name__ == "__main__":
    run_entry_point("select")
