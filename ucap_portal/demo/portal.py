"""Runs the real `ucap-portal` command in other processes, as an operator would."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

# Only a portal that hangs takes this long. One that fails to start is noticed at once.
START_SECONDS = 300


class Portal:
    """A portal with its own data folder and port."""

    def __init__(self, folder: Path, **settings: str) -> None:
        self.program = [sys.executable, "-m", "ucap_portal"]
        self.bind = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.bind}"
        self.log = folder / "portal.log"
        self.settings = {"UCAP_DATA_DIR": str(folder / "data"), "UCAP_BASE_URL": self.url, **settings}

    @property
    def environment(self) -> dict[str, str]:
        """The processes' environment, without the user's UCAP settings, which could name a real database."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("UCAP_")}
        return inherited | self.settings

    def command(self, *arguments: str) -> str:
        """Run a management command, and return the last line that it printed."""
        command = [*self.program, *arguments]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)  # noqa: S603
        if done.returncode:
            raise RuntimeError(f"ucap-portal {' '.join(arguments)} failed: {done.stderr}")
        return done.stdout.strip().rpartition("\n")[2]

    @contextmanager
    def running(self, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
        """Run a command in the background, with its output in `self.log`."""
        command = [*self.program, *arguments]
        with self.log.open("ab") as log:
            process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)  # noqa: S603
        try:
            yield process
        finally:
            process.terminate()
            process.wait()

    @contextmanager
    def serving(self, *options: str) -> Iterator["subprocess.Popen[bytes]"]:
        """Run the server in the background, and wait until it is ready."""
        # One client for all tries: making one loads every root certificate, which slows the server's start.
        with (
            self.running("serve", "--bind", self.bind, *options) as process,
            httpx.Client(trust_env=False) as client,
        ):
            deadline = time.monotonic() + START_SECONDS
            while not self._is_ready(client):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The portal did not start:\n{self.log.read_text()}")
                time.sleep(0.1)
            yield process

    def _is_ready(self, client: httpx.Client) -> bool:
        with suppress(httpx.TransportError):
            return client.get(f"{self.url}/readyz", headers={"Connection": "close"}).is_success
        return False


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
