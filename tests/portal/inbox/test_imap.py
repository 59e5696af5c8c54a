from urllib.parse import quote
from uuid import uuid4

import pytest
import trustme
from django.conf import settings
from django.db import OperationalError
from imapclient import SEEN, IMAPClient

from apps.cases.models import Case
from apps.inbox import imap
from apps.inbox.models import Reason, ReceivedMail
from apps.inbox.tasks import fetch_mail
from tests.portal import world
from tests.portal.inbox.letters import letter
from tests.portal.visitors import staff_member
from tests.support.dovecot import dovecot
from ucap_portal.environment import imap_account

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    authority = trustme.CA()
    with dovecot(authority) as running:
        running.roots = tmp_path_factory.mktemp("imap") / "roots.pem"
        authority.cert_pem.write_to_path(running.roots)
        yield running


class Account:
    def __init__(self, server, monkeypatch):
        self.server, self.user, self.patch = server, uuid4().hex, monkeypatch
        monkeypatch.setattr(settings, "UCAP_CA_BUNDLE", str(server.roots))
        self.configure()

    def configure(self, scheme="imaps", password=None, folder=""):
        port = self.server.tls_port if scheme == "imaps" else self.server.port
        secret = quote(password or self.server.password, safe="")
        url = f"{scheme}://{self.user}:{secret}@127.0.0.1:{port}/{folder}"
        self.patch.setattr(settings, "UCAP_IMAP_URL", imap_account(url))

    def open(self):
        client = IMAPClient("127.0.0.1", self.server.port, ssl=False)
        client.login(self.user, self.server.password)
        return client

    def add(self, *texts, flags=()):
        with self.open() as client:
            for text in texts:
                client.append("INBOX", letter(text), flags)


@pytest.fixture
def account(server, monkeypatch):
    return Account(server, monkeypatch)


def fetch():
    world.run_job(fetch_mail)
    return sorted(Case.objects.values_list("report_message", flat=True))


def test_new_mail_is_taken_once_even_if_a_person_read_it_first(account, monkeypatch):
    monkeypatch.setattr(imap, "MAX_MAILS_IN_A_RUN", 1)
    account.add("Answered long ago.", flags=[SEEN])
    account.add("a", "b")
    assert fetch() == ["a"]
    assert fetch() == fetch() == ["a", "b"]
    account.add("c", flags=[SEEN])
    account.configure("imap+tls")
    assert fetch() == ["a", "b", "c"]
    with account.open() as client:
        assert client.select_folder("INBOX")[b"EXISTS"] == 4
        assert client.search("UNSEEN") == []


def test_a_renumbered_folder_loses_and_repeats_nothing(account):
    account.configure("imap", folder="Abuse")
    first = letter("a")
    with account.open() as client:
        client.create_folder("Abuse")
        client.append("Abuse", first)
        assert fetch() == ["a"]
        client.delete_folder("Abuse")
        client.create_folder("Abuse")
        for raw in (letter("b"), first):
            client.append("Abuse", raw, [SEEN])
    assert fetch() == ["a", "b"]


def test_refusals_and_outages_are_shown_and_lose_nothing(account, server, monkeypatch):
    lead = staff_member()
    account.add("a")

    def assert_fails(words):
        assert fetch() == []
        assert words in lead.get("inbox").all(".notice.bad")[0]
        assert "Mail is not being fetched" in lead.get().all("header .tag.bad")

    account.configure(password="wrong")
    assert_fails("refused the user or password")
    account.configure(folder="Missing")
    assert_fails("Missing")
    account.configure()
    with monkeypatch.context() as patch:
        patch.setattr(settings, "UCAP_CA_BUNDLE", None)
        assert_fails("certificate verify failed")
    server.stop()
    assert_fails("refused")
    server.start()
    with monkeypatch.context() as patch, pytest.raises(OperationalError):  # noqa: PT012
        patch.setattr(imap, "receive_mail", fail)
        fetch()
    assert fetch() == ["a"]
    assert lead.get("inbox").all(".notice.bad") == []


def fail(*arguments, **options):
    raise OperationalError


def test_a_mail_that_is_too_large_waits_and_holds_up_no_other(account, monkeypatch):
    monkeypatch.setattr(imap, "MAX_MAIL_BYTES", 100_000)
    account.add("word\n" * 30_000, "b")
    assert fetch() == ["b"]
    waiting = ReceivedMail.objects.get(reason=Reason.TOO_LARGE)
    assert (waiting.subject, waiting.size) == ("Your crawler", 65536)
