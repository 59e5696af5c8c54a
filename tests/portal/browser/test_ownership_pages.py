"""The pages that only a dispute, or a lost site, brings up."""

import pytest

from apps.tenants.models import Dispute
from tests.portal.chromium import inspect
from tests.portal.tenants.steps import add_site, prove
from tests.portal.visitors import member_of, staff_member
from tests.support.clients import enroll, ok

pytestmark = pytest.mark.full


def test_a_main_address_changes_hands(clock, chromium, owner, outsider, stranger, dns, fleet, staff):
    def look(visitor, path, name):
        tab = chromium.tab(visitor)
        assert tab.goto(path).status == 200
        inspect(tab, f"ownership {name}")

    enroll(owner, dns, "https://www.example.org")
    enroll(stranger, dns, "https://blog.example.org")
    owner.report(fleet.crawl(owner.origin))
    seller, buyer = member_of(owner), member_of(outsider)
    attempt = prove(add_site(buyer, "example.org", "domain"), dns).path
    dispute = Dispute.objects.get()
    history = f"/origins/{dispute.challenger.claim_id}/history-requests"
    asked = ok(outsider.post(history, {"since": "2020-01-01", "reason": "Ours."}), 201)[
        "history_request_uuid"
    ]
    since = clock.now.date().isoformat()
    decision = {"grant": True, "since": since, "include_other_owners": True, "message": "Since the sale."}
    ok(staff.post(f"/history-requests/{asked}/decision", decision))

    look(buyer, attempt, "partly proved")
    look(buyer, "traffic", "traffic left out")
    look(buyer, f"sites/{dispute.challenger.claim_id}/history", "partial grant")
    look(buyer, "settings/tokens/new?read-only", "read-only token")
    look(staff_member(), f"ownership/disputes/{dispute.uuid}", "staff")
    look(seller, f"sites/disputes/{dispute.uuid}", "dispute")
    look(seller, f"sites/disputes/{dispute.uuid}/hand-over", "hand over")
    ok(owner.post(f"/disputes/{dispute.uuid}/hand-over"), 202)
    look(seller, "./", "former sites")
    look(seller, "cases", "former cases")
