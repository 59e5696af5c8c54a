"""The sample's cases: a month of ordinary ones, and this morning's bad deploy."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from apps.accounts.authentication import StaffCaller
from apps.cases import actions
from apps.cases.models import CannedReply, Case, ReportType
from apps.cases.states import CLOSED, Status
from apps.core.callers import anonymous_caller
from apps.exclusions import actions as exclusions_actions
from apps.incidents import actions as incidents
from apps.tenants.access import MemberCaller
from ucap.scopes import Scope, ScopeType
from ucap.wire import RecordLine
from ucap_portal.sample import traffic
from ucap_portal.sample.clock import ago, at
from ucap_portal.sample.people import build_request
from ucap_portal.sample.traffic import rng

BAD_JOB = "seed-refresh-2291"
COMPLAINTS = {
    ReportType.EXCESSIVE_RATE: "You asked for hundreds of pages in a few minutes, and our search slowed.",
    ReportType.ROBOTS_TXT_VIOLATION: "Our robots.txt has disallowed this path since last month.",
    ReportType.CONTENT_USE: "An article that we withdrew is still in your archive.",
    ReportType.OTHER: "You keep asking for pages that we removed a year ago.",
}
OUTCOMES = {
    Status.RESOLVED: "You were right. We have corrected our list, and it will not happen again.",
    Status.CLOSED_NO_FINDING: "Our records show that these requests kept to your robots.txt and our pace.",
    Status.INSUFFICIENT_EVIDENCE: "Please send a few lines of your log, with their times.",
}


def create_ordinary_cases(owners: list[MemberCaller], team: list[StaffCaller]) -> None:
    """Create a month of cases in various states, with the records that they cite, and canned replies."""
    CannedReply.objects.create(title="Ask for log lines", text=OUTCOMES[Status.INSUFFICIENT_EVIDENCE])
    CannedReply.objects.create(title="Nothing found", text=OUTCOMES[Status.CLOSED_NO_FINDING])
    ages = [rng.uniform(6, 28) for _ in range(22)] + [4.5, 3.4, 2.6, 2.3, 1.2, 0.7, 0.3]
    for number, days in enumerate(ages):
        owner, staff, opened = owners[number % len(owners)], team[number % len(team)], ago(days=days)
        lines = traffic.build_routine_records(origin_of(owner), opened, 3, "search")
        traffic.store_records("search", lines)
        type = rng.choice(list(COMPLAINTS))
        with at(opened):
            case = create_report(owner, type, COMPLAINTS[type], lines)
        if days < 4:
            continue
        with at(opened + timedelta(hours=rng.uniform(1, 40))):
            actions.assign_case(staff, case, staff.user)
            actions.change_status(staff, case, Status.INVESTIGATING, "Thank you. We are reading our records.")
            actions.add_private_note(staff, case, "The scheduler's log agrees with their times.")
        if days < 6:
            with at(ago(hours=5)):
                actions.add_reporter_message(owner, case, "It happened again last night. Any news?")
            continue
        outcome = rng.choice(CLOSED)
        with at(opened + timedelta(days=rng.uniform(2, 5))):
            closed = actions.change_status(staff, case, outcome, OUTCOMES[outcome])
        if number == 2:
            with at(ago(hours=20)):
                actions.appeal_case(owner, closed, "This is still going on. Please look again.")


def create_complaint() -> None:
    with at(ago(hours=9)):
        actions.open_complaint(
            anonymous_caller(build_request()),
            complainant="editor@village-news.example",
            type=ReportType.EXCESSIVE_RATE,
            report_message="Our host says that your bot uses most of our bandwidth. I cannot change our DNS.",
            request_uuids=[],
            origin="https://village-news.example",
        )


def create_incident(owners: list[MemberCaller], lead: StaffCaller) -> list[RecordLine]:
    """Create a job that probed every site, with its cases and incident. Return the first owner's records."""
    start = ago(hours=2)
    sent = [traffic.build_probe_records(origin_of(owner), start, BAD_JOB) for owner in owners]
    traffic.store_records("search", [line for lines in sent for line in lines])
    cases = []
    for number, (owner, lines) in enumerate(zip(owners[:6], sent, strict=False)):
        with at(ago(minutes=50 - 7 * number)):
            message = "Our firewall logged your crawler probing for admin pages and secrets."
            cases.append(
                create_report(owner, ReportType.SECURITY_SCAN, message, lines[:4], forged=number == 0)
            )
    with at(ago(minutes=10)):
        summary = "A list of test URLs was merged into the seeds. The job has been stopped."
        incident = incidents.open_incident(
            lead, title="Seed list probed admin paths", summary=summary, job=BAD_JOB, since=start
        )
        incidents.attach_cases(lead, incident, [case.pk for case in cases[:3]])
        actions.assign_case(lead, cases[0], lead.user)
        actions.add_private_note(lead, cases[0], "Three of these are ours. The last has a copied id.")
        scope = Scope(ScopeType.PATH_PREFIX, origin_of(owners[0]), "/admin")
        exclusions_actions.block_scope(
            lead, scope, crawler_class="all", reason=summary, case_uuid=cases[0].pk
        )
    return sent[0]


def create_report(
    owner: MemberCaller, type: ReportType, message: str, lines: list[RecordLine], *, forged: bool = False
) -> Case:
    """Open a case that cites these records. With `forged`, its last evidence differs from its record."""
    evidence: list[dict[str, Any]] = [
        {
            "request_uuid": line.request_uuid,
            "method": line.method,
            "url": line.url,
            "source_ip": line.source_ip,
            "timestamp": line.timestamp.isoformat(),
        }
        for line in lines
    ]
    if forged:
        evidence[-1] |= {"url": f"{origin_of(owner)}/phpmyadmin", "source_ip": "192.0.2.66"}
    uuids = [UUID(line.request_uuid) for line in lines]
    return actions.open_case(owner, type=type, report_message=message, evidence=evidence, request_uuids=uuids)


def origin_of(owner: MemberCaller) -> str:
    """Return the `www` origin of the organisation's first domain."""
    return f"https://www.{owner.tenant.first_domain}"
