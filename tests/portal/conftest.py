"""One portal for all these tests: Django in this process, with a real Celery worker, DNS and SMTP.

It is set up on import, because test modules import models.
"""

import atexit
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import django
import pytest
import trustme
from django.conf import settings
from django.db.backends.signals import connection_created

from tests.support import citus, services
from tests.support.mailbox import Mailbox
from tests.support.services import ON_CITUS, ON_POSTGRESQL
from tests.support.websites import ScriptedWebsite
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal

_servers = ExitStack()
atexit.register(_servers.close)
_dns = _servers.enter_context(NameServer())
_mailbox = _servers.enter_context(Mailbox())
_folder = Path(_servers.enter_context(tempfile.TemporaryDirectory(prefix="ucap-tests-")))
_authority = trustme.CA()
_authority.cert_pem.write_to_path(_folder / "roots.pem")
_portal = Portal(
    _folder,
    UCAP_CA_BUNDLE=str(_folder / "roots.pem"),
    UCAP_TRUSTED_NETWORKS="127.0.0.1",
    UCAP_BASE_URL="https://verify.bots.example.net",
    UCAP_OPERATOR_URL="https://bots.example.net",
    UCAP_DNS_RESOLVERS=_dns.address,
    UCAP_EMAIL_URL=_mailbox.url,
    DJANGO_SETTINGS_MODULE="ucap_portal.settings",
    **(
        _servers.enter_context((citus if ON_CITUS else services).production_settings())
        if ON_POSTGRESQL
        else {}
    ),
)
with pytest.MonkeyPatch.context() as _patch:
    _patch.setattr(os, "environ", _portal.environment)
    django.setup()
os.environ["DJANGO_SETTINGS_MODULE"] = "ucap_portal.settings"

from apps.core import startup  # noqa: E402
from apps.core.mail import outbox  # noqa: E402
from tests.portal import chromium as browsers  # noqa: E402
from tests.portal import world  # noqa: E402
from tests.portal.webhooks.receiver import Receiver  # noqa: E402
from tests.support.clients import Client  # noqa: E402
from ucap_portal.celery import start_embedded_worker  # noqa: E402

# The real hasher is slow on purpose. The tests that start real portals still use it.
settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


def _skip_waiting_for_the_disk(connection, **signal):
    """Commit without fsync, since this database need not survive a power cut."""
    if connection.vendor == "sqlite":
        connection.connection.execute("PRAGMA synchronous=OFF")


connection_created.connect(_skip_waiting_for_the_disk)


@pytest.fixture(scope="session", autouse=True)
def _worker():
    startup.prepare_database()
    if ON_POSTGRESQL:
        with _portal.running("worker"):
            yield
    else:
        stop = start_embedded_worker()
        yield
        stop()


@pytest.fixture(autouse=True)
def _reset_portal(_worker):
    world.reset_database()
    _dns.records.clear()
    _mailbox.messages.clear()
    _mailbox.refused.clear()


@pytest.fixture
def dns():
    return _dns


@pytest.fixture
def mailbox():
    return _mailbox


@pytest.fixture
def authority():
    return _authority


@pytest.fixture
def website(authority, dns):
    """https://web.example, on a port of its own."""
    dns.publish("web.example", "A", "127.0.0.1")
    with ScriptedWebsite(authority, "web.example") as server:
        yield server


@pytest.fixture
def receiver(authority, dns):
    """A webhook receiver at https://hooks.example."""
    dns.publish("hooks.example", "A", "127.0.0.1")
    with Receiver(authority, "hooks.example") as server:
        yield server


@pytest.fixture
def clock(monkeypatch):
    """Stops the worker's jobs and the portal's clock. Queued tasks run at once, in the test's thread."""
    with world.jobs_paused(), world.Clock(monkeypatch) as stopped:
        monkeypatch.setattr(_mailbox, "deliver", outbox.deliver.work)
        yield stopped


@pytest.fixture
def paused():
    """Holds the worker's periodic jobs back, for a test that runs their steps itself."""
    with world.jobs_paused():
        yield


@pytest.fixture
def chromium(monkeypatch):
    # Playwright keeps an event loop in this thread, but tests call the ORM only between its steps.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
    with browsers.serving() as url, browsers.launched() as browser:
        yield (opened := browsers.Chromium(browser, url))
    assert not opened.complaints


@pytest.fixture
def stranger():
    """A site API client without a token."""
    return Client(world.http_client())


@pytest.fixture
def fleet():
    """A fleet API client of the crawler class "search"."""
    return world.add_fleet("search")


@pytest.fixture
def owner(dns):
    """A site API client whose organisation has owned https://example.org for 100 days."""
    return world.backdate_claim(world.add_site(dns, "https://example.org"), days=100)


@pytest.fixture
def outsider(dns):
    """A site API client of another organisation, which owns https://other.example."""
    return world.backdate_claim(world.add_site(dns, "https://other.example"), days=100)


@pytest.fixture
def staff():
    """A staff API client with the lead's role."""
    return world.add_staff("lead@bots.example.net", "lead")
