"""Crawlers as processes of their own."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

from tests.sdk.fleet import TOKEN

# The import of conftest keeps the process to loopback.
PRELUDE = "import sys, tests.conftest\nportal_url, fleet_token, url = sys.argv[1:]\n"


@contextmanager
def program(code, folder, fleet, url=""):
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    (folder / "program.py").write_text(PRELUDE + dedent(code))
    command = [sys.executable, "-u", "program.py", fleet.url, TOKEN, url]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def output(process, status=0):
    printed = process.communicate(timeout=60)[0]
    assert process.returncode == status
    return printed
