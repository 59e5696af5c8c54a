"""Installs the project as its users do, into new environments outside the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def sh(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, requirement):
    sh(sys.executable, "-m", "venv", "--without-pip", "env", cwd=folder)
    pins = ROOT / "requirements.txt"
    pip = [sys.executable, "-m", "pip", "--python", "env/bin/python"]
    sh(*pip, "install", "--no-compile", "--constraint", pins, requirement, cwd=folder)
    return folder / "env" / "bin"


def test_the_portal_needs_all_that_the_bundled_sdk_does():
    portal, sdk = (
        tomllib.loads((ROOT / file).read_text())["project"]
        for file in ("pyproject.toml", "sdk/pyproject.toml")
    )
    assert set(sdk["dependencies"]) <= set(portal["dependencies"])


@pytest.mark.full
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_holds_from_an_installed_portal(tmp_path, source):
    if source == "wheel":
        sh(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, cwd=tmp_path)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        requirement = f"git+{ROOT.as_uri()}"
    scripts = install(tmp_path, requirement)
    assert "The loop held." in sh(scripts / "ucap-portal", "demo", "--check", cwd=tmp_path)
    assert not (tmp_path / "ucap-data").exists()
    assert str(tmp_path) in sh(scripts / "ucap-portal", "findstatic", "site.css", cwd=tmp_path)


@pytest.mark.full
def test_the_sdk_installs_alone_without_django(tmp_path):
    shutil.copytree(ROOT / "sdk", tmp_path / "sdk")
    scripts = install(tmp_path, "./sdk")
    check = (
        "import importlib.util, ucap.httpx; from ucap import Crawler, Verifier;"
        "print(Verifier().verify('GET', 'https://example.org/', {}).outcome);"
        "print(importlib.util.find_spec('django'))"
    )
    assert sh(scripts / "python", "-c", check, cwd=tmp_path).split() == ["unsigned", "None"]
