"""Builds data for portal tests, and controls the portal's jobs and clock."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from functools import cache

import httpx
from celery import current_app
from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connection, transaction
from django.utils import timezone

from apps.accounts import actions as accounts
from apps.core import rate_limits
from apps.core.audit import SYSTEM, Actor
from apps.core.callers import ANONYMOUS, Caller
from apps.core.database import locks as database_locks
from apps.core.database.append_only import permit_changes
from apps.core.jobs.scheduling import Job, periodic_jobs
from apps.core.mail import outbox
from apps.crawlers import actions as crawlers
from apps.crawlers import keyring
from apps.exclusions import feed
from apps.exclusions.models import Policy
from apps.tenants import proofs, sites
from apps.tenants import tasks as tenant_tasks
from apps.tenants.actions import enrollment, granting, locking, tokens
from apps.tenants.models import Claim, Method
from tests.portal.snapshot import delete_all_rows
from tests.support.clients import ALL_PERMISSIONS, Client, Fleet, Site, publish
from tests.support.conformance import ResponseChecker

application = cache(get_wsgi_application)


def ago(**period):
    """Return the moment that lies this long before the portal's present time."""
    return timezone.now() - timedelta(**period)


def http_client(address="127.0.0.1", base_url=None, checked=True):
    """Return a client that calls the portal in this process, from that address.

    If `checked`, every API response must match the OpenAPI description.
    """
    return httpx.Client(
        transport=httpx.WSGITransport(application(), remote_addr=address),
        base_url=base_url or settings.UCAP_BASE_URL,
        event_hooks={"response": [_checker()] if checked else []},
    )


@cache
def _checker():
    return ResponseChecker(http_client(checked=False).get("/openapi.json").json())


def add_fleet(name, *, covered=True, form="dictionary"):
    """Create a crawler class, and return a fleet API client with its token."""
    crawler_class = crawlers.add_crawler_class(SYSTEM, name, signature_agent=form, covered=covered)
    return Fleet(http_client(), crawlers.issue_fleet_token(SYSTEM, crawler_class)[1])


def add_staff(email, role):
    """Create a member of staff, and return a staff API client with their token."""
    user = accounts.add_staff(SYSTEM, email, role)
    return Client(http_client(), accounts.issue_staff_token(SYSTEM, user)[1], "/staff/api")


def add_site(dns, origin, permissions=ALL_PERMISSIONS):
    """Give an origin to a new organisation, and return a client with its first token.

    This takes the steps of `clients.enroll` through actions, which is several times quicker.
    """
    email, caller = f"admin@{httpx.URL(origin).host}", Caller(Actor(ANONYMOUS, "127.0.0.1"), "127.0.0.1")
    with transaction.atomic():
        locking.lock_ownership()
        authorization, _ = enrollment.start_authorization(caller, sites.origin_key(origin), Method.DNS, email)
        challenge = proofs.instructions(Method.DNS, authorization.site, authorization.challenge_value)
        publish(dns, challenge)
        granting.grant_or_dispute(authorization)
        applicant = Actor(f"authorization:{authorization.uuid}", "127.0.0.1")
        spec = tokens.TokenSpec(permissions=permissions)
        token, secret = tokens.issue_first_token(applicant, authorization, spec)
    return Site(
        http_client(),
        secret,
        origin=origin,
        email=email,
        token_uuid=str(token.uuid),
        claim_uuid=str(authorization.claim_id),
        challenge=challenge,
    )


def claim_of(site):
    """Return a queryset that holds the site's claim, to read or to update."""
    return Claim.objects.filter(pk=site.claim_uuid)


def backdate_claim(site, **period):
    """Make the site's claim this much older, and return the site."""
    claim_of(site).update(created_at=ago(**period))
    return site


def update_policies(**fields):
    """Change every policy under the feed's lock. Without it, the worker could save over the change."""
    with transaction.atomic():
        feed.lock()
        Policy.objects.update(**fields)


def run_command(*arguments):
    """Run a management command, and return what it printed."""
    output = io.StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue().strip()


def run_concurrently(count, work):
    """Call `work(index)` from `count` threads that start together, and return the results."""
    gate = threading.Barrier(count)

    def run(index):
        gate.wait()
        try:
            return work(index)
        finally:
            connection.close()

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(run, range(count)))


def run_in_another_thread(work):
    """Call `work()` on another database connection, and return its result."""
    return run_concurrently(1, lambda _: work())[0]


def dump_database():
    """Return every row as text, which is all that a thief of the database could read."""
    with connection.cursor() as cursor:
        rows = []
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            rows += cursor.fetchall()
    return repr(rows)


_paused = threading.Event()


@contextmanager
def jobs_paused():
    """Hold every periodic job's lock, so that the worker runs none of them."""
    with ExitStack() as locks:
        for job in periodic_jobs():
            locks.enter_context(database_locks.lock(job.name, wait=True))
        _paused.set()
        locks.callback(_paused.clear)
        yield


def run_job(job):
    """Run a periodic job. Unless jobs are paused, wait for the worker, which may have taken the work."""
    if _paused.is_set():
        job.work()
    else:
        job()


class Clock:
    """The portal's time, which moves only by `advance` and by a microsecond at each reading."""

    def __init__(self, monkeypatch):
        self.now = timezone.now()
        clock = self

        class Stopped(datetime):
            @classmethod
            def now(cls, tz=None):
                clock.now += timedelta(microseconds=1)
                return clock.now

        monkeypatch.setattr(timezone, "datetime", Stopped)
        # The worker has the real time, so it must get no tasks.
        monkeypatch.setattr(Job, "enqueue", lambda job: None)

    def __enter__(self):
        current_app.conf.update(task_always_eager=True, task_eager_propagates=True)
        return self

    def __exit__(self, *exception):
        current_app.conf.update(task_always_eager=False, task_eager_propagates=False)

    def advance(self, **period):
        """Let the time pass, then run the checks that are due and send the mail."""
        self.now += timedelta(**period)
        run_job(tenant_tasks.run_due_checks)
        run_job(outbox.deliver)


def reset_database():
    """Return the database and the rate limits to the state of a new portal."""
    with jobs_paused():
        reset_database_while_paused()


def reset_database_while_paused():
    """Do the work of `reset_database`, for a caller that has already paused the jobs."""
    with permit_changes():
        delete_all_rows()
        keyring.create_first_key()
    rate_limits.get_storage().reset()
