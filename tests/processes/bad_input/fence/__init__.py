from pathlib import Path

HERE = Path(__file__).parent


def fenced(port):
    """The environment that keeps a Python to one loopback port."""
    return {"PYTHONPATH": f"{HERE}:{HERE.parents[3]}", "TEST_FENCE_PORT": str(port), "no_proxy": "*"}
