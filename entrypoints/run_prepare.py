"""The MLflow entry point `prepare`."""

from launch import launch

if __name__ == "__main__":
    launch("prepare")
