"""No answer says that a mail was sent when a quota held it back."""

import pytest

from apps.tenants import events, notices
from apps.tenants.actions import mailboxes
from tests.portal import world
from tests.portal.tenants.steps import add_site, prove
from tests.portal.visitors import member_of
from tests.support.clients import Applicant, refused

pytestmark = pytest.mark.usefixtures("clock")


def test_a_code(stranger, dns, mailbox):
    for _ in range(mailboxes.PROVEN_CODES.per_day):
        mailboxes.UNPROVEN_CODES.increment("admin@example.org")
        mailboxes.PROVEN_CODES.increment("admin@example.org example.org")
    applicant = Applicant(stranger, "https://example.org", scope="domain")
    applicant.publish(dns)
    state = applicant.verify()
    mailbox.deliver()
    assert not mailbox.messages
    assert state["last_error_code"] == "mailbox_unconfirmed"
    assert "no code has been sent" in state["last_error"]
    assert (
        "No code has been sent"
        in refused(applicant.post("/confirm", {"code": "1"}), 409, "no_code")["detail"]
    )


def test_the_notice_of_a_dispute(owner, outsider, dns, mailbox, clock):
    for _ in range(notices.OWNERSHIP_MAILS.per_day):
        notices.notify_holder(events.ClaimRestored(world.claim_of(owner).get()))
    page = prove(add_site(member_of(outsider), owner.origin), dns)
    mailbox.deliver()
    assert not mailbox.to(owner.email, "Someone else")
    assert "not been able to email them" in page.text
    assert "We have told them" not in page.text

    clock.advance(days=1)
    assert mailbox.to(owner.email, "Someone else")
    assert "We have told them" in page.visitor.get(page.path).text
