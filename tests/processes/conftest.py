"""The shipped commands, as real processes: embedded, or with PostgreSQL, Redis and a worker."""

from contextlib import ExitStack

import httpx
import pytest

from tests.support import citus, services
from tests.support.clients import Client, Fleet
from tests.support.services import ON_CITUS, ON_POSTGRESQL
from ucap_portal.demo.servers import start_servers


@pytest.fixture(scope="module")
def stage(request):
    """A running portal with its DNS server and websites. An indirect parameter gives more settings."""
    with ExitStack() as stack:
        storage = citus if ON_CITUS else services
        settings = stack.enter_context(storage.production_settings()) if ON_POSTGRESQL else {}
        stage = stack.enter_context(start_servers(**settings, **getattr(request, "param", {})))
        if ON_POSTGRESQL:
            stack.enter_context(stage.portal.running("worker"))
        yield stage


@pytest.fixture(scope="module")
def stranger(stage):
    with httpx.Client(base_url=stage.portal.url, trust_env=False, timeout=60) as http:
        yield Client(http)


@pytest.fixture(scope="module")
def fleet(stage, stranger):
    return Fleet(stranger.http, stage.portal.command("crawler", "add", "tests", "--host-delay", "0"))
