import pytest

from tests.portal.webhooks.receiver import Receiver


@pytest.fixture
def receiver(authority, dns):
    dns.publish("hooks.example", "A", "127.0.0.1")
    with Receiver(authority, "hooks.example") as server:
        yield server
