"""Installs packages into new environments outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_checked(*command, cwd, **variables):
    """Run a command without our PYTHONPATH, assert that it succeeds, and return its output."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, *requirements, pins=ROOT / "requirements.txt"):
    """Install the requirements into a new environment, and return its folder of scripts."""
    run_checked(sys.executable, "-m", "venv", "--without-pip", "env", cwd=folder)
    pip = [sys.executable, "-m", "pip", "--python", "env/bin/python"]
    run_checked(*pip, "install", "--no-compile", "--constraint", pins, *requirements, cwd=folder)
    return folder / "env" / "bin"
