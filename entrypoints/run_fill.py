"""The MLflow entry point `fill`."""

from launch import launch

if __name__ == "__main__":
    launch("fill")
