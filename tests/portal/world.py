"""Sets the scene for portal tests. Time passes by moving dates in the database, which the worker shares."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from functools import cache

import httpx
from celery import current_app
from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.utils import timezone

from apps.accounts import actions as accounts
from apps.core import rate_limits
from apps.core.audit import SYSTEM
from apps.core.database import locks as database_locks
from apps.core.database.append_only import permit_changes
from apps.core.jobs.scheduling import Job, periodic_jobs
from apps.core.mail import outbox
from apps.core.models import ChangePermit, HashKey
from apps.crawlers import actions as crawlers
from apps.crawlers import keyring
from apps.tenants import tasks as tenant_tasks
from apps.tenants.models import Claim
from tests.support.clients import Client, Fleet
from tests.support.conformance import ResponseChecker

application = cache(get_wsgi_application)


def ago(**period):
    return timezone.now() - timedelta(**period)


def http_client(address="127.0.0.1", base_url=None, checked=True):
    return httpx.Client(
        transport=httpx.WSGITransport(application(), remote_addr=address),
        base_url=base_url or settings.UCAP_BASE_URL,
        event_hooks={"response": [_checker()] if checked else []},
    )


@cache
def _checker():
    return ResponseChecker(http_client(checked=False).get("/openapi.json").json())


def add_fleet(name, *, covered=True, form="dictionary"):
    crawler_class = crawlers.add_crawler_class(SYSTEM, name, signature_agent=form, covered=covered)
    return Fleet(http_client(), crawlers.issue_fleet_token(SYSTEM, crawler_class)[1])


def add_staff(email, role):
    user = accounts.add_staff(SYSTEM, email, role)
    return Client(http_client(), accounts.issue_staff_token(SYSTEM, user)[1], "/staff/api")


def claim_of(site):
    return Claim.objects.filter(pk=site.claim_uuid)


def backdate_claim(site, **period):
    claim_of(site).update(created_at=ago(**period))
    return site


def run_command(*arguments):
    output = io.StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue().strip()


def run_concurrently(count, work):
    """Call `work(index)` from that many threads, released together."""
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
    """On another database connection."""
    return run_concurrently(1, lambda _: work())[0]


def dump_database():
    """All that someone who stole the database could read."""
    with connection.cursor() as cursor:
        rows = []
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            rows += cursor.fetchall()
    return repr(rows)


@contextmanager
def jobs_paused():
    with ExitStack() as locks:
        for job in periodic_jobs():
            locks.enter_context(database_locks.lock(job.name, wait=True))
        yield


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
        tenant_tasks.run_due_checks.work()
        outbox.deliver.work()


def reset_database():
    with jobs_paused():
        reset_database_while_paused()


def reset_database_while_paused():
    with permit_changes(), connection.cursor() as cursor:
        for model in apps.get_models():
            if model not in (ChangePermit, HashKey, ContentType, Permission):
                cursor.execute(f"DELETE FROM {model._meta.db_table}")
        keyring.create_first_key()
    rate_limits.get_storage().reset()
