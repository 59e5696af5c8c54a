"""The adapters work with the lowest version that the SDK declares of each library."""

import os
import subprocess
import sys
import tomllib
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
TESTS = ["tests/sdk/adapters", "tests/sdk/test_robots.py"]
TEST_TOOLS = ["hypothesis", "pytest", "trustme"]
# The versions in requirements.txt do not go with the lowest aiohttp and cryptography.
OLDER_PINS = {"multidict": "6.9.1", "pyopenssl": "25.1.0", "service-identity": "24.2.0"}


def lowest_versions():
    project = tomllib.loads((ROOT / "sdk" / "pyproject.toml").read_text())["project"]
    lowest = {}
    for requirement in map(
        Requirement, chain(project["dependencies"], *project["optional-dependencies"].values())
    ):
        (bound,) = (clause.version for clause in requirement.specifier if clause.operator == ">=")
        lowest[canonicalize_name(requirement.name)] = bound
    return lowest


def run(*command, **environment):
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.full
def test_the_adapters_work_with_the_lowest_declared_versions(tmp_path):
    versions, python = lowest_versions() | OLDER_PINS, tmp_path / "env" / "bin" / "python"
    pins = [
        pin
        for pin in (ROOT / "requirements.txt").read_text().splitlines()
        if canonicalize_name(pin.partition("==")[0]) not in versions
    ]
    (tmp_path / "pins.txt").write_text("\n".join(pins))
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile"]
    wanted = [f"{name}=={version}" for name, version in versions.items()]
    run(*install, "--constraint", tmp_path / "pins.txt", *wanted, *TEST_TOOLS)
    pytest_options = ["-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp", tmp_path / "tests"]
    run(python, "-m", "pytest", *pytest_options, *TESTS, PYTHONPATH=str(ROOT / "sdk"))
