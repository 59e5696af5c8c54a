"""The events that a case's reporter is told about."""

from dataclasses import dataclass

from apps.cases.correspondence import get_reporter_mail_context
from apps.cases.models import Case
from apps.tenants.events import TenantEvent, WebhookSubject
from apps.tenants.models import Topic


@dataclass(frozen=True)
class CaseEvent(TenantEvent):
    topic = Topic.CASES
    confidential = True

    case: Case

    def get_mail_headers(self) -> dict[str, str]:
        return dict(get_reporter_mail_context(self.case)["headers"])

    def get_webhook_subject(self) -> WebhookSubject:
        case = self.case
        sites = list(case.sites.values_list("site", flat=True))
        data = {"report_uuid": str(case.uuid), "status": case.status}
        return WebhookSubject(case.uuid, sites, "site_api:abuse_report", data)


@dataclass(frozen=True)
class CaseOpened(CaseEvent):
    template = "case_opened"
    webhook_type = "case.opened"

    # The time within which staff aim to respond.
    hours: int


class CaseChanged(CaseEvent):
    """Staff have changed the case's status, or its reporter has appealed."""

    template = "case_changed"
    webhook_type = "case.changed"


class CaseReplied(CaseEvent):
    """Staff have replied without changing the status."""

    template = "case_replied"
    webhook_type = "case.replied"
