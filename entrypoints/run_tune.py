"""The MLflow entry point `tune`."""

from launcher import run_entry_point

if __name__ == "__main__":
    run_entry_point("tune")
