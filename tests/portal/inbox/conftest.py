import pytest
from django.conf import settings

from tests.portal.cases.desk import Desk
from tests.portal.inbox.letters import INBOX


@pytest.fixture(autouse=True)
def _inbox(monkeypatch, clock):
    monkeypatch.setattr(settings, "UCAP_INBOX_ADDRESS", INBOX)


@pytest.fixture
def desk(owner):
    return Desk(owner)
