"""The MLflow entry point `evaluate`."""

from launch import launch

if __name__ == "__main__":
    launch("evaluate")
