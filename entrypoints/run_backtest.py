"""The MLflow entry point `backtest`."""

from launch import launch

if __name__ == "__main__":
    launch("backtest")
