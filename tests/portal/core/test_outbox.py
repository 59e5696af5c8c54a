from django.test import override_settings

from apps.core import outbox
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


def test_mail_survives_an_outage_and_a_lost_task(mailbox):
    with world.jobs_paused():
        outbox.send("admin@example.org", "database_restored")
        with override_settings(EMAIL_PORT=free_port()):
            outbox.deliver.work()
        assert Mail.objects.get().attempts == 1
        Mail.objects.update(due_at=world.ago())
    eventually(lambda: mailbox.to("admin@example.org"))
