"""`Crawler`, the entry point for sending requests."""

import asyncio
import math
import os
import ssl
import threading
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from ucap.crawler import shutdown
from ucap.crawler.attempt import Attempt, clean_address, clean_job
from ucap.crawler.clock import uptime
from ucap.crawler.errors import Closed, NoLease, NoTurn, PortalError
from ucap.crawler.instance import Instance
from ucap.crawler.pacing import Slot
from ucap.crawler.portal import PortalClient
from ucap.crawler.sleep import Sleep
from ucap.signatures import WireURL
from ucap.signer import clean_header_name, clean_headers
from ucap.urls import MAX_URL_LENGTH, InvalidURL, parse_target
from ucap.wire import Conduct

MAX_SPOOL_BYTES = 1024**3  # about two million requests
MAX_HOST_WAIT = 300.0  # A longer wait for one host would hold up the crawl of the others.


class Crawler:
    """Checks, records and signs requests. Use `with` or `async with`. Safe across threads and `fork`."""

    def __init__(
        self,
        portal_url: str,
        fleet_token: str,
        *,
        spool_dir: str | os.PathLike[str],
        job: str | None = None,
        source_ip: str | None = None,
        ssl_context: ssl.SSLContext | None = None,
        timeout: float = 10.0,
        max_spool_bytes: int = MAX_SPOOL_BYTES,
        max_portal_wait: float = math.inf,
        max_host_wait: float = MAX_HOST_WAIT,
        signed_headers: Iterable[str] = (),
    ) -> None:
        # The adapters sign each of these that a request has.
        names = signed_headers.split(",") if isinstance(signed_headers, str) else signed_headers
        self.signed_headers = tuple(dict.fromkeys(map(clean_header_name, names)))
        self.max_portal_wait = max_portal_wait
        self.max_host_wait = max_host_wait
        self._connect = partial(PortalClient, portal_url, fleet_token, ssl_context, timeout)
        self._spool_dir = Path(spool_dir).expanduser().absolute()
        self._max_spool_bytes = max_spool_bytes
        self.job = clean_job(job)
        self._source_ip = clean_address(source_ip)
        self._instance: Instance | None = None
        self._locks: dict[int, threading.Lock] = {}

    def __enter__(self) -> Self:
        """Take a lease, or raise `PortalError`."""
        self._open()
        shutdown.update_signal_handler()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        await asyncio.to_thread(self._open)
        shutdown.update_signal_handler()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await asyncio.to_thread(self.close)
        shutdown.update_signal_handler()

    @property
    def conduct(self) -> Conduct:
        """The behaviour promised for this crawler's class. The adapters enforce it; `prepare` does not."""
        return self.instance().lease.conduct

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child that has no lease yet, so that its next call will block."""
        instance = self._instance
        return instance is not None and instance.pid != os.getpid()

    def allows(self, url: str) -> bool:
        """Return whether the URL may be requested now: it is not excluded, and there is a lease."""
        try:
            return self.instance().lease.allows(parse_target(url), self.job)
        except NoLease:
            return False

    def check(self, url: str) -> None:
        """Raise `Excluded` or `NoLease` unless the URL may be requested now."""
        self.instance().lease.require(parse_target(url), self.job)

    def prepare(
        self,
        method: str,
        url: str,
        *,
        job: str | None = None,
        source_ip: str | None = None,
        verbatim: bool = False,
        headers: Mapping[str, str] | None = None,
        slot: Slot | None = None,
    ) -> Attempt:
        """Check, record and sign a request. Raises `Excluded`, `NoLease` or `SpoolError`.

        The URL is respelled as a browser would send it. With `verbatim`, for a client that has already
        encoded it, its path and query stay as they are. The signature also covers any `headers`, such as a
        price, which are returned among the attempt's.

        It keeps no delay, but under a site's limit it raises `NoTurn` unless a turn is at hand. `slot` is for
        the adapters, which have waited for one.
        """
        if verbatim:
            target = parse_target(wire_url := str(WireURL.parse(url)))
        else:
            wire_url = (target := parse_target(url)).url
        if len(wire_url) > MAX_URL_LENGTH:
            raise InvalidURL(f"Once encoded, the URL is longer than {MAX_URL_LENGTH} characters.")
        job = self.job if job is None else clean_job(job)
        source_ip = self._source_ip if source_ip is None else clean_address(source_ip)
        signed = clean_headers(headers) if headers else None
        return Attempt(self.instance(), method.upper(), wire_url, target, job, source_ip, signed, slot)

    def wait_and_prepare(self, method: str, url: str, **options: Any) -> Attempt:
        """Wait for the request's turn in the fleet's pace, and `prepare` it. Send it at once.

        Beside the options of `prepare`, it takes a `timeout` in seconds, the `crawl_delay` of the site's
        robots.txt, and `subresource=True` for what a page loads. It may also raise `HostPaused`.
        """
        with closing(self._wait_for_attempt(method, url, **options)) as steps:
            while isinstance(step := next(steps), Sleep):
                step.run()
            return step

    async def wait_and_prepare_async(self, method: str, url: str, **options: Any) -> Attempt:
        """Do what `wait_and_prepare` does, on an event loop."""
        if self.is_inherited:
            await asyncio.to_thread(self.instance)
        with closing(self._wait_for_attempt(method, url, **options)) as steps:
            while isinstance(step := next(steps), Sleep):
                await step.run_async()
            return step

    def flush(self) -> bool:
        """Ship the records of finished attempts now, and return whether all of them were shipped."""
        return self.instance().flush()

    def close(self) -> None:
        """Stop, ship what is left and give the lease back."""
        with self._process_lock():
            instance, self._instance = self._instance, None
        if instance and instance.pid == os.getpid():
            instance.close()
        shutdown.update_signal_handler()

    def instance(self) -> Instance:
        """Return this process's `Instance`, for the adapters. In a forked child, this starts one."""
        instance = self._instance
        if instance and instance.pid != os.getpid():
            instance = self._start_in_child()
        if instance is None:
            raise Closed("The crawler is not running. Use it in a `with` block.")
        return instance

    def _wait_for_attempt(
        self,
        method: str,
        url: str,
        *,
        timeout: float | None = None,
        crawl_delay: float = 0,
        subresource: bool = False,
        **options: Any,
    ) -> Generator[Sleep | Attempt, None, None]:
        """Yield sleeps until it is the request's turn, and then its attempt."""
        target, instance = parse_target(url), self.instance()
        lease, deadline = instance.lease, math.inf if timeout is None else uptime() + timeout
        job = self.job if options.get("job") is None else options["job"]
        while True:
            lease.require(target, job)
            limits = frozenset(lease.list_limits(target))
            slot = instance.pacer.create_slot(
                target.host, lease.conduct, crawl_delay, limits=limits, is_subresource=subresource
            )
            with closing(slot.wait(self.max_host_wait, deadline)) as sleeps:
                for sleep in sleeps:
                    yield sleep
                    lease.require(target, job)
                    if limits != frozenset(lease.list_limits(target)):
                        break
            if slot.try_send():
                with suppress(NoTurn):
                    yield self.prepare(method, url, slot=slot, **options)
            slot.cancel()

    def _open(self) -> None:
        with self._process_lock():
            if self._instance and self._instance.pid == os.getpid():
                raise RuntimeError("This crawler is already running.")
            self._instance = self._start()

    def _start_in_child(self) -> Instance | None:
        """Take a new lease in a forked child.

        The parent's lease cannot be shared, because the parent may acknowledge a policy or release the lease.
        """
        with self._process_lock():
            if self._instance and self._instance.pid != os.getpid():
                try:
                    self._instance = self._start()
                except PortalError as error:
                    raise NoLease(f"This forked process holds no lease. {error}") from error
                shutdown.update_signal_handler()  # A pool may have reset the inherited one.
            return self._instance

    def _start(self) -> Instance:
        return Instance(self._connect(), self._spool_dir, self._max_spool_bytes)

    def _process_lock(self) -> threading.Lock:
        """Return this process's own lock. One that is held during a fork would stay held in the child."""
        return self._locks.setdefault(os.getpid(), threading.Lock())
