"""Installs packages into new environments outside the checkout."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
# The first released commit of each stored format.
RELEASES = {"format-1": "811d021"}


@dataclass
class Release:
    source: Path
    scripts: Path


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


def install_release(folder, commit):
    """Build a commit from the history, and install it with its own pinned dependencies."""
    run_checked("git", "archive", "--prefix=source/", "--output", folder / "source.tar", commit, cwd=ROOT)
    run_checked("tar", "--extract", "--file", "source.tar", cwd=folder)
    source = folder / "source"
    return Release(source, install(folder, source, pins=source / "requirements.txt"))
