"""Opens and works cases through the actions, which is quicker than through HTTP."""

from django.db import connection

from apps.accounts.actions import add_staff
from apps.accounts.authentication import StaffCaller
from apps.cases import actions
from apps.cases.models import Case
from apps.core.audit import SYSTEM, Actor
from apps.tenants.access import SiteCaller
from tests.portal import world
from tests.portal.visitors import MARKUP, Visitor

COMPLAINT = {
    "origin": "Example.org",
    "type": "excessive_rate",
    "report_message": f"STRANGER {MARKUP}",
    "complainant": "Someone@Elsewhere.example",
}


class Desk:
    def __init__(self, site):
        tenant = world.claim_of(site).get().tenant_id
        self.origin, self.reporter = (
            site.origin,
            SiteCaller(Actor("test", "127.0.0.1", tenant), tenant, tenant),
        )

    def open(self, message="", type="other", requests=(), evidence=(), **fields):
        """`fields` are set on the case afterwards."""
        subject = (
            {} if requests else {"origin": self.origin, "since": world.ago(hours=1), "until": world.ago()}
        )
        case = actions.open_case(
            self.reporter,
            type=type,
            report_message=message,
            evidence=list(evidence),
            request_uuids=requests,
            **subject,
        )
        Case.objects.filter(pk=case.pk).update(**fields)
        return fresh(case)


def complain(address="127.0.0.1", **fields):
    return Visitor(address=address).get("/complaint").press("Send complaint", **COMPLAINT | fields)


def fresh(case):
    return Case.objects.get(pk=case.pk)


def colleague(name, role="triager"):
    return StaffCaller(add_staff(SYSTEM, f"{name}@bots.example.net", role), None)


def listed(page):
    """The references in a page's table of cases, in order."""
    return page.all("table.queue tbody th code")


def references(*cases):
    return [case.reference for case in cases]


def queries_in(work):
    """Once caches are warm."""
    work()
    made = []
    with connection.execute_wrapper(lambda execute, sql, *rest: made.append(sql) or execute(sql, *rest)):
        work()
    assert made
    return len(made)
