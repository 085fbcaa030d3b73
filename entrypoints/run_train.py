"""The MLflow entry point `train`."""

from launcher import run_entry_point

if __name__ == "__main__":
    run_entry_point("train")
