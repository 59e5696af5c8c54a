"""One transmission of one request."""

import os
import re
from datetime import UTC, datetime
from ipaddress import ip_address
from uuid import uuid4

from ucap.crawler.errors import NoLease, NoTurn, StaleAttempt
from ucap.crawler.instance import Instance
from ucap.crawler.pacing import Slot
from ucap.urls import Target
from ucap.wire import MAX_JOB_LENGTH, METHOD_PATTERN, Conduct, RecordLine

_METHOD = re.compile(METHOD_PATTERN)


class Attempt:
    """A signed and recorded request.

    Send `headers` to exactly `url`, once, and then call `finish`. A retry or redirect needs a new attempt.
    """

    __slots__ = ("_instance", "_permit", "_record", "_slot", "headers", "request_uuid", "url")

    def __init__(
        self,
        instance: Instance,
        method: str,
        url: str,
        target: Target,
        job: str | None,
        source_ip: str | None,
        headers: dict[str, str] | None = None,
        slot: Slot | None = None,
    ) -> None:
        if not _METHOD.match(method):
            raise ValueError(f"{method!r} is not an HTTP method.")
        self.url = url
        self.request_uuid = request_uuid = str(uuid4())
        self._instance = instance
        self._permit = permit = instance.lease.issue_permit(target, job)
        self._slot = slot
        try:
            # This follows the permit, so a limit that comes later is not acknowledged until the request ends.
            self._require_turn()
            # The lease's end is rounded down, and a signature must not end before it begins.
            created = min(int(permit.issued), permit.expires)
            self.headers = permit.signer.sign(method, url, request_uuid, created, permit.expires, headers)
            issued = datetime.fromtimestamp(permit.issued, UTC)
            self._record = RecordLine(request_uuid, method, url, issued, source_ip, None, job)
            instance.spool.add(self._record)
        except BaseException:
            instance.lease.finish(permit)
            raise

    def check(self) -> None:
        """Check again a request that has waited. Raises `Excluded`, `NoLease` or `StaleAttempt`."""
        if self._instance.pid != os.getpid():
            raise NoLease("This attempt belongs to the process that prepared it.")
        self._instance.lease.recheck(self._permit)
        if not self._is_within_limits():
            raise StaleAttempt("This attempt's turn under the site's limit is over. Prepare another.")

    def finish(
        self, status: int | None = None, *, source_ip: str | None = None, retry_after: str | None = None
    ) -> None:
        """Record the response's status, or none if there was no response. Only the first call counts.

        After `wait_and_prepare`, the status and the `Retry-After` header also make the class back off.
        """
        if status is not None and not (isinstance(status, int) and 100 <= status <= 999):
            raise ValueError(f"{status!r} is not an HTTP status.")
        self._record.status = status and int(status)
        self._record.source_ip = clean_address(source_ip) or self._record.source_ip
        if self._slot and self._instance.pid == os.getpid():
            self._slot.record_response(status, retry_after)
        self._end(sent=True)

    def cancel(self) -> None:
        """Delete the record of a request that was certainly never sent."""
        self._end(sent=False)

    def _require_turn(self) -> None:
        """Raise `NoTurn` unless the request has a turn under each of its limits, or can take one now."""
        target = self._permit.target
        if self._slot is None:
            if limits := self._instance.lease.list_limits(target):
                self._slot = self._instance.pacer.create_slot(target.host, Conduct(), limits=limits)
                self._slot.send_now()
        elif not self._is_within_limits():
            raise NoTurn(f"This request's turn under the limit of {target.host} is over.")

    def _is_within_limits(self) -> bool:
        limits = self._instance.lease.list_limits(self._permit.target)
        return self._slot.is_within(limits) if self._slot else not limits

    def _end(self, *, sent: bool) -> None:
        if self._instance.pid == os.getpid():
            self._instance.spool.record_outcome(self._record, sent=sent)
            self._instance.lease.finish(self._permit)


def clean_job(job: str | None) -> str | None:
    """Return the job, or raise `ValueError` now, since the portal would reject its record after sending."""
    if job is not None and not (isinstance(job, str) and len(job) <= MAX_JOB_LENGTH and "\0" not in job):
        raise ValueError(f"A job is text of at most {MAX_JOB_LENGTH} characters, without NUL.")
    return job


def clean_address(address: str | None) -> str | None:
    """Return an IP address in its usual spelling and without a zone id, or raise `ValueError`."""
    return None if address is None else str(ip_address(address)).partition("%")[0]
