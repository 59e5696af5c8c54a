"""Creates the whole sample."""

import base64
import secrets
from collections import defaultdict
from uuid import UUID

from django.db import transaction
from django_otp.oath import totp

from apps.accounts import actions as accounts
from apps.accounts.actions import passwords, second_factors
from apps.accounts.authentication import StaffCaller, UserCaller
from apps.accounts.models import StaffRole
from apps.core.audit import COMMAND_LINE
from apps.core.models import Mail
from apps.exclusions import actions as exclusions
from apps.exclusions import breaches, propagation
from apps.incidents import alerts
from apps.privacy.actions import redaction
from apps.records import arrivals
from apps.tenants import actions as tenant_actions
from apps.tenants import proofs, sites
from apps.tenants.access import MemberCaller
from apps.tenants.models import Authorization, Claim, Membership, Role
from ucap.scopes import Scope, ScopeType
from ucap.wire import RecordLine
from ucap_portal.demo.sample_loader import SampleDetails
from ucap_portal.sample import cases, people, traffic
from ucap_portal.sample.clock import ago, at

DOMAINS = ["garden", "library", "bakery", "museum", "cycles", "ferries", "theatre", "clinic"]
SECOND_SITE = "https://seeds.example"
DAYS = 30


@transaction.atomic
def create_sample() -> SampleDetails:
    with at(ago(days=DAYS + 10)):
        traffic.add_crawlers()
        lead = people.create_staff_member("lead@operator.example", StaffRole.ADMINISTRATOR)
        team = [
            lead,
            *(people.create_staff_member(f"triage-{n}@operator.example", StaffRole.TRIAGER) for n in (1, 2)),
        ]
        owners = [people.create_organisation(f"{name}.example") for name in DOMAINS]
    garden = owners[0]
    last_day = _crawl_for_a_month(garden)
    _set_up_organisation(garden)
    cases.create_ordinary_cases(owners, team)
    cases.create_complaint()
    probes = cases.create_incident(owners, lead)
    _create_review_requests(owners, probes[-1])
    arrivals.roll_up_and_check(breaches.record_breaches)
    alerts.create_spike_alert()

    password = secrets.token_urlsafe(12)
    for user in (garden.user, lead.user):
        passwords.set_password(COMMAND_LINE, user, password)
    key, codes = _add_second_factor(lead)
    # The proofs cannot be published until this returns, and a month's mail is of no use now.
    Claim.objects.update(next_check_at=ago(days=-1), last_proved_at=ago(hours=3))
    Mail.objects.all().delete()
    log = traffic.access_log(last_day[:20] + probes)
    return SampleDetails(password, garden.user.email, lead.user.email, key, codes, _proofs(), log)


def _crawl_for_a_month(owner: MemberCaller) -> list[RecordLine]:
    """Store a month of records, and return the search crawler's last day of them."""
    origin = cases.origin_of(owner)
    lines: dict[str, list[RecordLine]] = defaultdict(list)
    for days in reversed(range(DAYS)):
        until = ago(days=days)
        pace = 0.6 if until.weekday() >= 5 else 2.2 if days == 9 else 1
        last_day = traffic.build_routine_records(
            origin, until, int(traffic.rng.uniform(110, 160) * pace), "search"
        )
        lines["search"] += last_day + traffic.build_routine_records(SECOND_SITE, until, 15, "search")
        lines["archive"] += traffic.build_routine_records(
            origin, until, 70 if days % 7 == 3 else 8, "archive"
        )
        lines["preview"] += traffic.build_routine_records(
            origin, until, traffic.rng.randint(4, 20), "preview"
        )
    for crawler, requests in lines.items():
        traffic.store_records(crawler, requests)
    return last_day


def _set_up_organisation(owner: MemberCaller) -> None:
    with at(ago(days=DAYS)):
        tenant_actions.rename_organisation(owner, "Garden Supplies")
        colleague = accounts.get_or_create_user("developer@garden.example")
        Membership.objects.create(tenant=owner.tenant, user=colleague, role=Role.MEMBER)
    with at(ago(days=12)):
        exclusions.create_policy(
            owner,
            Scope(ScopeType.PATH_PREFIX, cases.origin_of(owner), "/checkout"),
            requested_path="/checkout",
            crawler_class="all",
            duration="indefinite",
            expires_at=None,
            reason="Each visit makes an empty basket.",
            related_request_uuid=None,
        )
        propagation.propagate()
    with at(ago(days=8)):
        claim = people.prove_site(owner, sites.origin_key(SECOND_SITE)).claim
    if claim:
        tenant_actions.request_history(owner, claim, ago(days=20), "We have run this site for three years.")
    tenant_actions.invite_member(owner, "agency@design.example", Role.READ_ONLY)


def _create_review_requests(owners: list[MemberCaller], personal: RecordLine) -> None:
    with at(ago(days=2)):
        people.prove_site(owners[-1], sites.origin_key("https://tickets.theatre.example"))
    reason = "That file's name is private."
    redaction.request_redaction(owners[0], reason, request_uuid=UUID(personal.request_uuid))


def _add_second_factor(staff: StaffCaller) -> tuple[str, list[str]]:
    key = secrets.token_bytes(20)
    caller = UserCaller(staff.user, people.build_request(staff.user))
    codes = second_factors.set_up_second_factor(caller, key, f"{totp(key):06}")
    return base64.b32encode(key).decode(), codes


def _proofs() -> dict[str, list[str]]:
    """Return the TXT values that prove the sample's sites, by DNS name."""
    values = defaultdict(list)
    for proved in Authorization.objects.all():
        challenge = proofs.instructions(proved.method, proved.site, proved.challenge_value)
        values[challenge["name"]].append(challenge["value"])
    return values
