import threading
from datetime import timedelta

import pytest
from standardwebhooks import WebhookVerificationError

from apps.core.http import outgoing
from apps.core.mail import outbox
from apps.webhooks import actions, sending, tasks
from apps.webhooks.models import Delivery
from tests.portal import world
from tests.support.clients import ok, refused
from tests.support.waiting import eventually
from ucap.fetch import Fetcher


def log(site, hook):
    return site.list_all(f"{hook}/deliveries")


def later(clock, **period):
    clock.now += timedelta(**period)
    world.run_job(tasks.send_due)


def test_a_message_is_retried_under_one_id_and_can_be_sent_again(clock, owner, fleet, receiver):
    hook, secret = receiver.subscribe(owner)
    receiver.reply = lambda path: (503, {}, b"Our stack trace")
    owner.report(fleet.crawl("https://example.org/"))
    later(clock, seconds=4)
    assert len(receiver.messages) == 1
    later(clock, seconds=2)
    assert ok(owner.get(hook))["failing_since"]
    receiver.reply = lambda path: (200, {}, b"")
    later(clock, seconds=50)
    assert len(receiver.messages) == 2
    later(clock, seconds=20)

    [entry] = log(owner, hook)
    assert entry["outcome"] == "delivered"
    assert [attempt["status"] for attempt in entry["attempts"]] == [503, 503, 200]
    assert "stack trace" not in str(entry)
    assert ok(owner.get(hook))["failing_since"] is None
    ok(owner.post(f"{hook}/deliveries/{entry['delivery_uuid']}/redeliver"), 202)
    assert [message.headers["webhook-id"] for message in receiver.messages] == [entry["delivery_uuid"]] * 4
    assert all(message.verified(secret) == entry["payload"] for message in receiver.messages)

    clock.now += timedelta(days=31)
    world.run_job(tasks.clean_up_webhooks)
    assert not log(owner, hook)


def test_days_of_failure_pause_a_webhook_and_lose_nothing(clock, owner, fleet, receiver, mailbox):
    hook, _ = receiver.subscribe(owner)
    receiver.reply = lambda path: (500, {}, b"")
    owner.report(fleet.crawl("https://example.org/"))
    for wait in sending.RETRY_DELAYS:
        later(clock, seconds=wait.total_seconds() * 1.1)
    assert ok(owner.get(hook))["paused"] == "failing"
    assert f"{hook}/resume" in mailbox.wait_for(owner.email, "is paused").get_content()
    refused(owner.post(f"{hook}/test"), 409, "webhook_paused")

    receiver.messages.clear()
    owner.report(fleet.crawl("https://example.org/", clock.now))
    later(clock, days=5)
    assert not receiver.messages
    receiver.reply = lambda path: (200, {}, b"")
    assert ok(owner.post(f"{hook}/resume"))["paused"] is None
    assert [entry["outcome"] for entry in log(owner, hook)] == ["delivered"] * 2


def test_one_message_that_is_always_refused_fails_alone(clock, owner, fleet, receiver):
    hook, _ = receiver.subscribe(owner)
    receiver.reply = lambda path: (200 if receiver.types()[-1] == "webhook.test" else 400, {}, b"")
    owner.report(fleet.crawl("https://example.org/"))
    for wait in sending.RETRY_DELAYS:
        ok(owner.post(f"{hook}/test"), 202)
        later(clock, seconds=wait.total_seconds() * 1.1)
    assert log(owner, hook)[-1]["outcome"] == "failed"
    assert ok(owner.get(hook))["paused"] is None


def test_a_success_counts_whatever_the_size_of_its_body(clock, owner, receiver):
    hook, _ = receiver.subscribe(owner)
    receiver.reply = lambda path: (200, {}, b"x" * 70_000)
    ok(owner.post(f"{hook}/test"), 202)
    assert log(owner, hook)[0]["outcome"] == "delivered"


@pytest.mark.parametrize(("status", "asked", "minutes"), [(429, "1800", 30), (503, "9" * 30, 24 * 60)])
def test_retry_after_holds_back_every_message_for_up_to_a_day(
    clock, owner, fleet, receiver, status, asked, minutes
):
    hook, _ = receiver.subscribe(owner)
    receiver.reply = lambda path: (status, {"Retry-After": asked}, b"")
    for _ in range(2):
        owner.report(fleet.crawl("https://example.org/"))
    receiver.reply = lambda path: (200, {}, b"")
    later(clock, minutes=minutes - 1)
    assert len(receiver.messages) == 1
    later(clock, minutes=2)
    assert [entry["outcome"] for entry in log(owner, hook)] == ["delivered"] * 2


def test_only_a_prompt_success_counts(clock, owner, fleet, receiver, monkeypatch):
    hook, _ = receiver.subscribe(owner)
    release = threading.Event()
    for reply, error in [
        (lambda path: (307, {"Location": "/elsewhere"}, b""), "do not follow redirects"),
        (lambda path: release.wait(60) and (200, {}, b""), "did not answer within"),
    ]:
        receiver.reply = reply
        if "within" in error:
            monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.2)
        ok(owner.post(f"{hook}/test"), 202)
        entry = log(owner, hook)[0]
        assert entry["outcome"] == "failed"
        assert error in entry["attempts"][0]["error"]
    release.set()
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 10)
    assert not receiver.types("/elsewhere")

    receiver.reply = lambda path: (410, {}, b"")
    owner.report(fleet.crawl("https://example.org/"))
    assert ok(owner.get(hook))["paused"] == "gone"


def test_a_try_that_dies_with_its_worker_is_made_again(clock, owner, receiver, monkeypatch):
    hook, _ = receiver.subscribe(owner)
    with monkeypatch.context() as dying:
        dying.setattr(sending, "_record_attempt", lambda *result: None)
        ok(owner.post(f"{hook}/test"), 202)
    later(clock, seconds=15)
    assert len(receiver.messages) == 1
    later(clock, seconds=6)
    assert len({message.headers["webhook-id"] for message in receiver.messages}) == 1
    assert Delivery.objects.get().outcome == "delivered"


def test_slow_servers_delay_no_other_tenant_and_no_mail(owner, outsider, receiver, mailbox, monkeypatch):
    # The slow calls must last until they are released, however long the test takes.
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 120)
    monkeypatch.setattr(sending, "BUSY_TIMEOUT", timedelta(seconds=240))
    release = threading.Event()
    receiver.reply = lambda path: (path == "/hook" or release.wait(120)) and (200, {}, b"")
    quick, _ = receiver.subscribe(outsider)
    try:
        for _ in range(actions.MAX_WEBHOOKS):
            ok(owner.post(f"{receiver.subscribe(owner, '/slow')[0]}/test"), 202)
        refused(owner.post("/webhooks", {"url": receiver.origin}), 409, "too_many_webhooks")
        eventually(lambda: len(receiver.types("/slow")) == 2)
        ok(outsider.post(f"{quick}/test"), 202)
        outbox.send("someone@example.org", "database_restored")
        receiver.wait_for("webhook.test")
        mailbox.wait_for("someone@example.org", "")
        assert len(receiver.types("/slow")) == 2
    finally:
        release.set()
    eventually(lambda: not Delivery.objects.exclude(outcome="delivered").exists())


def test_the_old_secret_signs_for_a_day_beside_the_new(clock, owner, receiver):
    hook, old = receiver.subscribe(owner)
    new = ok(owner.post(f"{hook}/rotate"))["secret"]
    assert "secret" not in ok(owner.get(hook))
    ok(owner.post(f"{hook}/test"), 202)
    assert receiver.messages[0].verified(old) == receiver.messages[0].verified(new)

    now = clock.now
    clock.now -= timedelta(hours=25)
    newest = ok(owner.post(f"{hook}/rotate"))["secret"]
    clock.now = now + timedelta(seconds=2)
    ok(owner.post(f"{hook}/test"), 202)
    assert receiver.messages[1].verified(newest)
    with pytest.raises(WebhookVerificationError):
        receiver.messages[1].verified(new)


def test_no_private_address_is_dialled(clock, owner, monkeypatch):
    dialled = []

    def connect(address, port, timeout):
        dialled.append(address)
        raise ConnectionRefusedError

    addresses = ["10.0.0.7"]
    fetcher = Fetcher(resolve=lambda host, timeout: addresses, connect=connect)
    assert fetcher._connect is connect
    monkeypatch.setattr(outgoing, "build_fetcher", lambda: fetcher)
    for url in (
        "http://hooks.example/",
        "hooks.example",
        "https://me:pw@hooks.example/",
        "https://10.0.0.7/",
    ):
        refused(owner.post("/webhooks", {"url": url}), 400, "invalid")

    made = ok(owner.post("/webhooks", {"url": " HTTPS://Hooks.Example/In#x "}), 201)
    assert made["url"] == "https://hooks.example/In"
    hook = f"/webhooks/{made['webhook_uuid']}"
    ok(owner.post(f"{hook}/test"), 202)
    assert log(owner, hook)[0]["attempts"][0]["error"] == "hooks.example is not at a public address."
    assert not dialled
    addresses.append("93.184.216.34")
    ok(owner.post(f"{hook}/test"), 202)
    assert dialled == ["93.184.216.34"]
