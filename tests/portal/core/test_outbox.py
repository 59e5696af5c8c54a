from types import SimpleNamespace
from uuid import uuid4

import pytest
from aiosmtpd.controller import Controller
from django.core.mail.backends.smtp import EmailBackend
from django.test import override_settings

from apps.core.mail import outbox
from apps.core.models import Mail
from tests.portal import world
from tests.support.waiting import eventually
from ucap_portal.demo.portal import free_port


def test_a_refused_mail_is_tried_again_and_holds_up_no_other(mailbox):
    mailbox.refused.add("full@example.org")
    outbox.send("full@example.org", "database_restored")
    outbox.send("fine@example.org", "database_restored")
    outbox.deliver()
    assert mailbox.to("fine@example.org")
    assert Mail.objects.get().attempts == 1

    mailbox.refused.clear()
    Mail.objects.update(due_at=world.ago())
    outbox.deliver()
    assert len(mailbox.to("full@example.org")) == 1
    assert not Mail.objects.exists()


@pytest.mark.parametrize(
    ("step", "reply", "left"),
    [
        ("RCPT", "550 5.1.1 User unknown in relay recipient table", "nothing"),
        ("RCPT", "550 <sender@relay.example>: no such user at relay.example", "nothing"),
        ("DATA", "554 5.7.1 Message rejected as spam", "nothing"),
        ("RCPT", "450 4.2.0 Greylisted", "refused"),
        ("MAIL", "550 Not allowed", "outage"),
        ("RCPT", "530 5.7.0 Must issue a STARTTLS command first", "outage"),
        ("RCPT", "554 5.7.1 <sender@relay.example>: Relay access denied", "outage"),
        ("RCPT", "553 5.7.1 Sender address rejected: not owned by user", "outage"),
        ("DATA", "554 Message rejected: Email address is not verified.", "outage"),
    ],
)
def test_a_permanent_refusal_ends_a_mail_unless_it_is_about_the_portal(paused, step, reply, left):
    async def refuse(*arguments):
        return reply

    handler = SimpleNamespace(**{f"handle_{step}": refuse})
    server = Controller(handler, hostname="127.0.0.1", port=free_port(), server_hostname="localhost")
    server.start()
    try:
        with override_settings(EMAIL_PORT=server.port):
            outbox.send("sender@relay.example", "database_restored")
            world.run_job(outbox.deliver)
    finally:
        server.stop()
    expected = {"nothing": [], "refused": [True], "outage": [False]}[left]
    assert [mail.refused for mail in Mail.objects.all()] == expected


def test_mail_survives_an_outage_and_a_lost_task(mailbox):
    with world.jobs_paused():
        outbox.send("admin@example.org", "database_restored")
        Mail.objects.update(created_at=world.ago(days=10))
        with override_settings(EMAIL_PORT=free_port()):
            world.run_job(outbox.deliver)
        assert Mail.objects.get().attempts == 1
        Mail.objects.update(due_at=world.ago())
    eventually(lambda: mailbox.to("admin@example.org"))


def test_mail_that_its_worker_died_sending_goes_again_under_the_same_id(mailbox, paused, monkeypatch):
    send = EmailBackend.send_messages

    def die(server, messages):
        send(server, messages)
        raise SystemExit

    outbox.send("admin@example.org", "database_restored")
    with monkeypatch.context() as dying:
        dying.setattr(EmailBackend, "send_messages", die)
        with pytest.raises(SystemExit):
            world.run_job(outbox.deliver)
    world.run_job(outbox.deliver)
    first, second = mailbox.messages
    assert first["Message-ID"] == second["Message-ID"]


@pytest.mark.parametrize(
    "words", ["a\r\nBcc: b@example.com\r\n\r\nc", "a\rb\u2028c\x85d", "=?utf-8?q?Urgent?= " * 5, "é <b>"]
)
def test_words_in_a_subject_stay_words_in_that_subject(words, mailbox, paused):
    webhook = SimpleNamespace(host=words, uuid=uuid4(), tenant_id=uuid4(), paused="", lineage=None)
    outbox.send("admin@example.org", "webhook_paused", webhook=webhook)
    world.run_job(outbox.deliver)
    [mail] = mailbox.messages
    assert mail["Subject"] == f"Your webhook to {' '.join(words.split())} is paused"
    assert "Bcc" not in mail
    assert mail.get_content().startswith("We have stopped")
