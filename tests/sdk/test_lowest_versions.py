"""The adapters work with the lowest version that the SDK declares of each library."""

import tomllib
from itertools import chain

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.installing import ROOT, install, run_checked

TESTS = [
    "tests/sdk/adapters",
    "tests/sdk/proxy/test_forwarding.py",
    "tests/sdk/proxy/test_http2.py",
    "tests/sdk/proxy/test_streams.py",
    "tests/sdk/test_log_archives.py",
    "tests/sdk/test_robots.py",
]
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


@pytest.mark.full
def test_the_adapters_work_with_the_lowest_declared_versions(tmp_path):
    versions = lowest_versions() | OLDER_PINS
    pins = [
        pin
        for pin in (ROOT / "requirements.txt").read_text().splitlines()
        if canonicalize_name(pin.partition("==")[0]) not in versions
    ]
    (tmp_path / "pins.txt").write_text("\n".join(pins))
    wanted = [f"{name}=={version}" for name, version in versions.items()]
    scripts = install(tmp_path, *wanted, *TEST_TOOLS, pins=tmp_path / "pins.txt")
    pytest_options = ["-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp", tmp_path / "tests"]
    run_checked(
        scripts / "python", "-m", "pytest", *pytest_options, *TESTS, cwd=ROOT, PYTHONPATH=str(ROOT / "sdk")
    )
