"""What `ucap proxy` and `ucap run` do, from taking a lease to shipping the last record."""

import asyncio
import logging
import os
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from ucap.proxy import child
from ucap.proxy.server import Proxy, raise_open_file_limit

LEASE_POLL_SECONDS = 0.1
RUN_DRAIN_SECONDS = 2.0  # The command has ended, so only its stray children can still have requests.

logger = logging.getLogger("ucap.proxy")


async def serve(proxy: Proxy, host: str, port: int) -> int:
    """Serve until SIGTERM or SIGINT. A second signal ends the requests that are still running."""
    raise_open_file_limit()
    await _wait_for_lease(proxy)
    signals: asyncio.Queue[int] = asyncio.Queue()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    port = await proxy.listen(host, port)
    logger.info(
        "Listening on http://%s. Clients must trust %s", _join(host, port), proxy.authority.certificate_path
    )
    await signals.get()
    logger.info("Stopping.")
    stopping, second_signal = asyncio.create_task(proxy.stop()), asyncio.create_task(signals.get())
    second_signal.add_done_callback(lambda _: stopping.cancel())
    await asyncio.wait([stopping])
    return 0


async def run(proxy: Proxy, host: str, port: int, command: Sequence[str], job: str | None) -> int:
    """Serve while the command runs, and return its exit status."""
    await _wait_for_lease(proxy)
    port = await proxy.listen(host, port)
    # Some clients send no password without a user name, and the name is recorded as the job.
    user = quote((job or "run").replace(":", "-"), safe="")
    credentials = f"{user}:{quote(proxy.password, safe='')}@" if proxy.password else ""
    url = f"http://{credentials}{_join(host, port)}"
    try:
        with tempfile.TemporaryDirectory(prefix="ucap-run-") as folder:
            try:
                process = child.start(
                    command, child.build_environment(os.environ, url, proxy.authority, Path(folder))
                )
            except OSError as error:
                logger.error("Cannot run %s: %s.", command[0], error.strerror)
                return 127 if isinstance(error, FileNotFoundError) else 126
            raise_open_file_limit()  # Only now, so that the command keeps the user's limit.
            status = await child.wait(process)
    finally:
        await proxy.stop(RUN_DRAIN_SECONDS)
    if proxy.has_had_requests:
        return status
    if proxy.has_refused_password:
        logger.warning(
            "%s did not send the proxy's password, so it was refused. "
            "Give it the one in UCAP_PROXY_URL, or unset UCAP_PROXY_PASSWORD.",
            command[0],
        )
    else:
        logger.warning(
            "%s sent no request through the proxy. If it did crawl, it ignores HTTPS_PROXY, "
            "and its requests were not signed or checked.",
            command[0],
        )
    return status


async def _wait_for_lease(proxy: Proxy) -> None:
    if not proxy.get_lease_seconds():
        logger.warning("The operator has paused this crawler class. Waiting for a lease.")
    while not proxy.get_lease_seconds():
        await asyncio.sleep(LEASE_POLL_SECONDS)


def _join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
