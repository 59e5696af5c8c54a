"""Runs the command of `ucap run`, with the variables that send its requests through the proxy."""

import asyncio
import ctypes
import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ucap.proxy import chromium
from ucap.proxy.certificates import Authority

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "ws_proxy", "wss_proxy")
_TRUST_VARIABLES = (
    "SSL_CERT_FILE",  # OpenSSL, and so Python, httpx and Ruby; also Go
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
)
_REMOVED_VARIABLES = {"no_proxy", "ucap_fleet_token", "ucap_upstream_proxy", *_PROXY_VARIABLES}
_PASSED_SIGNALS = (
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
)
_KEYBOARD_SIGNALS = (signal.SIGINT, signal.SIGQUIT)
_PR_SET_DUMPABLE = 4
_NODE_PRELOAD = Path(__file__).with_name("node_preload.cjs")


def build_environment(
    inherited: Mapping[str, str], proxy_url: str, authority: Authority, folder: Path
) -> dict[str, str]:
    """Return the command's environment. `folder` is private, and lasts as long as the command."""
    certificate = str(authority.certificate_path)
    preload = json.dumps(str(_NODE_PRELOAD), ensure_ascii=False)  # NODE_OPTIONS takes JSON's quoting.
    return {
        **{name: value for name, value in inherited.items() if name.lower() not in _REMOVED_VARIABLES},
        **{spelling: proxy_url for name in _PROXY_VARIABLES for spelling in (name, name.upper())},
        **dict.fromkeys(_TRUST_VARIABLES, certificate),
        "NODE_USE_ENV_PROXY": "1",
        "NODE_OPTIONS": f"--require {preload} {inherited.get('NODE_OPTIONS', '')}".rstrip(),
        "WGETRC": str(_write_wgetrc(inherited, proxy_url, certificate, folder)),
        "UCAP_PROXY_URL": proxy_url,
        "UCAP_PROXY_CA": certificate,
        "UCAP_PROXY_CA_SPKI": authority.key_hash,
        "UCAP_CHROMIUM_ARGS": json.dumps(chromium.build_arguments(proxy_url, authority.key_hash)),
    }


def start(command: Sequence[str], environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    """Start the command, and pass this process's signals on to it."""
    _hide_this_process()
    # Descriptors that the shell opened are passed on. Python's own close when the command starts.
    process = subprocess.Popen(command, env=environment, close_fds=False)  # noqa: S603
    for number in _PASSED_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, _pass_signal, process, number)
    return process


async def wait(process: "subprocess.Popen[bytes]") -> int:
    """Return the command's exit status as a shell gives it: 128 plus the number of a signal that ended it."""
    status = await asyncio.to_thread(process.wait)
    return status if status >= 0 else 128 - status


def _write_wgetrc(inherited: Mapping[str, str], proxy_url: str, certificate: str, folder: Path) -> Path:
    """Write the user's wget settings followed by ours. With GnuTLS, wget reads no variable for trust."""
    own = b""
    with suppress(OSError):
        own = Path(inherited.get("WGETRC") or f"{inherited.get('HOME', '')}/.wgetrc").read_bytes()
    settings = {
        "use_proxy": "on",
        "http_proxy": proxy_url,
        "https_proxy": proxy_url,
        "no_proxy": "",
        "ca_certificate": certificate,
    }
    ours = "".join(f"{name} = {value}\n" for name, value in settings.items())
    (path := folder / "wgetrc").write_bytes(own + b"\n" + os.fsencode(ours))
    return path


def _hide_this_process() -> None:
    """Keep the command from reading the token and the key in /proc, as one user's processes otherwise may."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def _pass_signal(process: "subprocess.Popen[bytes]", number: int) -> None:
    # A terminal sends Ctrl-C to the command too, and many crawlers take a second one as "quit at once".
    if number not in _KEYBOARD_SIGNALS or not _is_in_foreground():
        process.send_signal(number)


def _is_in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
