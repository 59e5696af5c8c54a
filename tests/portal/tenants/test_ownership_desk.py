import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.tenants.models import Claim, Dispute, HistoryRequest, Membership
from tests.portal import world
from tests.portal.tenants.steps import add_site, asks_for_second_factor, challenge_by_api, person, prove
from tests.portal.visitors import MARKUP, member_of, staff_member
from tests.support.clients import enroll, ok

pytestmark = pytest.mark.usefixtures("clock")


def ask_for_history(site, since="1 Jan 2020"):
    world.claim_of(site).update(created_at=world.ago())
    page = member_of(site).get(f"sites/{site.claim_uuid}/history")
    return page.press("Send the request", since=since, reason=MARKUP)


def linked_page(staff, mailbox):
    mail = mailbox.wait_for(staff.user.email, "needs a decision").get_content()
    return staff.get(re.search(r"https://\S+", mail)[0])


@pytest.mark.parametrize("winner", ["holder", "challenger"])
def test_a_lead_decides_a_dispute_with_both_proofs_in_view(owner, outsider, dns, mailbox, winner):
    lead, holder, challenger = staff_member(), member_of(owner), member_of(outsider)
    attempt = prove(add_site(challenger, "example.org"), dns)
    answer = prove(holder.get().follow("Someone else"), dns)
    page, dispute = linked_page(lead, mailbox), Dispute.objects.get()
    assert lead.get("ownership").follow("example.org").path == page.path
    assert lead.get(f"ownership/organisations?q={dispute.uuid}").path == page.path
    for proof in (dispute, dispute.claim, dispute.challenger):
        assert proof.challenge_value in page.text

    assert len(page.press("Decide").errors) == 2
    assert MARKUP in page.press("Decide", winner=winner, message=MARKUP).text
    assert bool(owner.list_all("/origins")) == (winner == "holder")
    assert MARKUP in holder.get(answer.path).text
    assert MARKUP in challenger.get(attempt.path).text
    assert "already" in page.press("Decide", winner="holder", message="Again.").errors[0]
    assert "No dispute needs a decision" in lead.get("ownership").text


def test_a_disputes_reason_may_not_name_either_side(owner, outsider, dns, mailbox):
    lead, holder, challenger = staff_member(), member_of(owner), member_of(outsider)
    prove(add_site(challenger, "example.org"), dns)
    prove(holder.get().follow("Someone else"), dns)
    page, dispute = linked_page(lead, mailbox), Dispute.objects.get()
    tenant = dispute.claim.tenant
    tenant.name = "Acme Gardens"
    tenant.save()
    addresses = (tenant.contact_email.upper(), holder.user.email, dispute.challenger.contact_email)
    for name in (*addresses, "ACME gardens", "https://other.example/", tenant.uuid):
        refused = page.press("Decide", winner="holder", message=f"We spoke to {name}.")
        assert "who the other is" in "".join(refused.errors), name
    assert Dispute.objects.get().unresolved
    assert not page.press("Decide", winner="holder", message="The DNS of www.example.org decides.").errors


def test_history_is_asked_for_granted_and_its_answer_shown(owner, stranger, dns, mailbox):
    lead = staff_member()
    ok(owner.delete(f"/origins/{owner.claim_uuid}"), 204)
    buyer = enroll(stranger, dns, owner.origin)
    assert "already see that time" in ask_for_history(buyer, "2999-01-01").errors[0]
    asked = ask_for_history(buyer)
    assert "With our staff" in asked.text

    page = linked_page(lead, mailbox)
    assert MARKUP in page.text
    assert len(page.all("tbody tr")) == 1
    assert "Another organisation" in page.press("Decide", grant="yes", message="Yes.").errors[0]
    assert "grant nothing" in page.press("Decide", grant="yes", since="2999-01-01", message="Yes.").errors[0]
    page.press(
        "Decide", grant="yes", since="2021-01-01", include_other_owners="on", message="We saw the bill."
    )
    assert asked.path in mailbox.wait_for(buyer.email, "granted").get_content()
    answered = asked.visitor.get(asked.path).text
    assert "You can already see all the records" in answered
    assert ok(buyer.get(f"/origins/{buyer.claim_uuid}"))["history_since"].startswith("2021-01-01")
    assert "We saw the bill." in answered


def test_a_refusal_grants_nothing(owner):
    ask_for_history(owner)
    staff_member().get("ownership").follow("example.org").press("Decide", grant="no", message="No proof.")
    assert (HistoryRequest.objects.get().status, Claim.objects.get().history_since) == ("refused", None)


def test_staff_find_an_organisation(owner, outsider):
    tenant, member = world.claim_of(owner).get().tenant, member_of(owner)
    member.get("settings").press("Save the name", name=MARKUP)
    page = staff_member().get("ownership/organisations")
    for words in (str(tenant.uuid).upper(), "https://Example.org/a", owner.email, member.user.email.upper()):
        assert page.press("Find", q=words).all("tbody th") == [MARKUP]
    assert "No organisation has" in page.press("Find", q="nowhere.example").text
    assert page.press("Find", q=MARKUP).errors
    assert member.user.email in page.follow(MARKUP).text


def test_a_lead_names_an_owner_only_for_an_organisation_that_has_none(owner, mailbox):
    lead, ada = staff_member(), person("ada@mail.example")
    page = lead.get("ownership/organisations").follow("example.org")

    def name(email):
        return page.press("Make them the owner", email=email, reason=MARKUP)

    assert "No account" in name("nobody@mail.example").errors[0]
    assert "yourself" in name(lead.user.email).errors[0]
    asked = staff_member(second_factor=False).post(page.path, email=ada.user.email, reason="Rang")
    assert asks_for_second_factor(asked)
    assert not name(ada.user.email).all("main form")
    assert ada.get("/portal").follow("Settings").follow("Members").follow("Invite").status == 200
    assert ada.user.email in mailbox.wait_for(owner.email, "has an owner").get_content()
    assert "already has an owner" in name(person("eve@mail.example").user.email).text
    assert Membership.objects.get().user == ada.user


def test_only_leads_decide_and_lists_take_a_fixed_number_of_queries(owner, outsider, stranger, dns):
    triager, lists = staff_member("triager"), ["", "/disputes", "/history-requests", "/organisations"]
    api = world.add_staff("api@bots.example.net", "triager")

    def queries_with_rows_about(site):
        challenge_by_api(stranger, dns, site.origin)
        Dispute.objects.update(status="with_staff")
        ask_for_history(site)
        with CaptureQueriesContext(connection) as made:
            assert all(triager.get(f"ownership{path}").all("tbody tr") for path in lists)
            ok(api.get("/history-requests"))
        return len(made)

    assert queries_with_rows_about(owner) == queries_with_rows_about(outsider)
    for path in lists[1:]:
        page = triager.get(f"ownership{path}").follow("example.org")
        assert not page.all("main form")
        assert triager.post(page.path, winner="holder", grant="yes", message="Yes.").status == 403
        assert member_of(owner).get(page.path).status == 403
