"""Installs the project as its users do, into new environments outside the checkout."""

import shutil
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support.installing import ROOT, install, run_checked


def test_the_portal_needs_all_that_the_bundled_sdk_does():
    portal, sdk = (
        tomllib.loads((ROOT / file).read_text())["project"]
        for file in ("pyproject.toml", "sdk/pyproject.toml")
    )
    assert set(sdk["dependencies"]) <= set(portal["dependencies"])


def folders_in(archive):
    return {Path(name).parent.parts[:2] for name in archive.namelist()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run_checked(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.mark.full
def test_installing_from_git_gives_the_same_folders(tmp_path, wheel):
    run_checked(sys.executable, "-m", "pip", "wheel", "--no-deps", f"git+{ROOT.as_uri()}", cwd=tmp_path)
    with ZipFile(wheel) as ours, ZipFile(tmp_path / wheel.name) as from_git:
        # Not the same files, since some may be uncommitted.
        assert folders_in(from_git) == folders_in(ours)


@pytest.mark.full
def test_the_demo_holds_from_an_installed_portal(tmp_path, wheel):
    scripts = install(tmp_path, wheel)
    assert "The loop held." in run_checked(scripts / "ucap-portal", "demo", "--check", cwd=tmp_path)
    assert not (tmp_path / "ucap-data").exists()
    assert str(tmp_path) in run_checked(scripts / "ucap-portal", "findstatic", "site.css", cwd=tmp_path)


@pytest.mark.full
def test_the_sdk_installs_alone_without_django(tmp_path):
    shutil.copytree(ROOT / "sdk", tmp_path / "sdk")
    scripts = install(tmp_path, "./sdk")
    check = (
        "import importlib.util, ucap.httpx; from ucap import Crawler, Verifier;"
        "print(Verifier().verify('GET', 'https://example.org/', {}).outcome);"
        "print(importlib.util.find_spec('django'))"
    )
    assert run_checked(scripts / "python", "-c", check, cwd=tmp_path).split() == ["unsigned", "None"]
