from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.installing import ROOT, install, run_checked

# The first released commit of each stored format.
RELEASES = {"format-1": "811d021"}


@dataclass
class Release:
    source: Path
    scripts: Path


@pytest.fixture(scope="module", params=RELEASES.values(), ids=RELEASES)
def release(request, tmp_path_factory):
    """A released commit, built from the history and installed with its own pinned dependencies."""
    folder = tmp_path_factory.mktemp("release")
    run_checked(
        "git", "archive", "--prefix=source/", "--output", folder / "source.tar", request.param, cwd=ROOT
    )
    run_checked("tar", "--extract", "--file", "source.tar", cwd=folder)
    source = folder / "source"
    return Release(source, install(folder, source, pins=source / "requirements.txt"))
