"""The MLflow entry point `predict`."""

from launch import launch

if __name__ == "__main__":
    launch("predict")
