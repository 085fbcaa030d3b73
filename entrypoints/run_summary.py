"""The MLflow entry point `summary`."""

from launch import launch

if __name__ == "__main__":
    launch("summary")
