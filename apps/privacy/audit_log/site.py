"""An organisation's own audit log. An event or a detail that is not listed here is never shown to it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db.models import Q
from django.urls import reverse

from apps.cases.access import visible_cases
from apps.cases.models import ReportType
from apps.core.audit import SYSTEM, Event
from apps.core.models import API_CALLS, AuditEntry
from apps.exclusions.access import list_breached_policy_ids, visible_policies
from apps.privacy.audit_log import search
from apps.privacy.audit_log.formatting import (
    format_details,
    format_token_name,
    get_display_names,
    list_mentioned_ids,
    parse_uuid,
)
from apps.tenants.access import MANAGE, MemberCaller
from apps.tenants.models import Claim, Membership, SiteToken


class Wording(NamedTuple):
    """An event's label, and the names of the details that an organisation may see."""

    label: str
    details: tuple[str, ...] = ()


_CHANGES: dict[str, Wording] = {
    Event.AUTHORIZATION_CREATED: Wording("Started to add a site", ("site",)),
    Event.BREACH_FOUND: Wording("Found that an exclusion was broken"),
    Event.CASE_APPEALED: Wording("Appealed a case"),
    Event.CASE_MESSAGE_ADDED: Wording("Sent a message in a case"),
    Event.CASE_OPENED: Wording("Opened a case", ("type",)),
    Event.CASE_RECORDS_ADDED: Wording("Added requests to a case"),
    Event.CASE_REDACTED: Wording("Redacted a case"),
    Event.CASE_REPLIED: Wording("Replied in a case"),
    Event.CASE_STATUS_CHANGED: Wording("Changed the status of a case", ("status",)),
    Event.CLAIM_ENDED: Wording("Ended the ownership of a site", ("how",)),
    Event.CLAIM_GRANTED: Wording("Accepted the proof of a site"),
    Event.CLAIM_RESTORED: Wording("Found the proof of a site again"),
    Event.CLAIM_SUSPENDED: Wording("Suspended a site, because its proof was gone"),
    Event.DISPUTE_CHANGED: Wording("Changed the status of a dispute", ("status",)),
    Event.DISPUTE_OPENED: Wording("Opened a dispute", ("site",)),
    Event.EXCLUSION_CREATED: Wording("Made an exclusion", ("scope",)),
    Event.EXCLUSION_EXTENDED: Wording("Made an exclusion last longer", ("scope",)),
    Event.EXCLUSION_REJECTED: Wording("Rejected an exclusion"),
    Event.EXCLUSION_STATUS_CHANGED: Wording("Changed the status of an exclusion", ("status",)),
    Event.HISTORY_DECIDED: Wording("Decided a request for earlier records", ("status",)),
    Event.HISTORY_REQUESTED: Wording("Asked for earlier records"),
    Event.INVITATION_ACCEPTED: Wording("Joined the organisation", ("role",)),
    Event.INVITATION_REVOKED: Wording("Withdrew an invitation"),
    Event.INVITATION_SENT: Wording("Sent an invitation", ("email", "role")),
    Event.LOG_CHECKED: Wording("Checked a log"),
    Event.LOG_CHECK_DELETED: Wording("Deleted a log check"),
    Event.MAILBOX_CONFIRMED: Wording("Confirmed the contact address"),
    Event.MEMBER_REMOVED: Wording("Removed a member"),
    Event.MEMBER_ROLE_CHANGED: Wording("Changed a role", ("role",)),
    Event.NOTIFICATIONS_CHANGED: Wording("Chose what to be emailed about", ("topics",)),
    Event.ORGANISATION_CHANGED: Wording("Changed the organisation's details", ("name", "cancelled")),
    Event.ORGANISATION_CREATED: Wording("Made the organisation"),
    Event.ORGANISATION_EXPORTED: Wording("Exported the organisation's data"),
    Event.RECORDS_EXPORTED: Wording("Exported records"),
    Event.RECORD_UNLOCKED: Wording("Unlocked earlier records with log lines"),
    Event.REDACTION_DECIDED: Wording("Decided a request for redaction", ("status",)),
    Event.REDACTION_REQUESTED: Wording("Asked for a redaction"),
    Event.ROBOTS_REFRESH_REQUESTED: Wording("Asked for robots.txt to be read again", ("site",)),
    Event.TOKEN_ISSUED: Wording("Made a token", ("permissions",)),
    Event.TOKEN_REVOKED: Wording("Revoked a token"),
    Event.TOKEN_ROTATED: Wording("Rotated a token"),
    Event.WEBHOOK_ADDED: Wording("Added a webhook", ("host", "topics")),
    Event.WEBHOOK_CHANGED: Wording("Changed a webhook", ("host", "change")),
    Event.WEBHOOK_REMOVED: Wording("Removed a webhook", ("host",)),
}
# These replace the above in an entry that has a rate.
_LIMITS: dict[str, Wording] = {
    Event.BREACH_FOUND: Wording("Found that a limit was broken"),
    Event.EXCLUSION_CREATED: Wording("Made a limit", ("scope", "requests_per_minute")),
    Event.EXCLUSION_EXTENDED: Wording("Made a limit last longer", ("scope",)),
    Event.EXCLUSION_REJECTED: Wording("Rejected a limit"),
    Event.EXCLUSION_STATUS_CHANGED: Wording("Changed the status of a limit", ("status",)),
}
# Their subject is the path that was asked for.
_USES: dict[str, Wording] = {
    Event.API_CALL: Wording("Called the API", ("status", "code")),
    Event.PAGE_READ: Wording("Looked at records"),
}
SHOWN = _CHANGES | _USES
KINDS = {"changes": "Changes", "reads": "Records looked at", "calls": "API calls"}
# Outside actors' entries with these prefixes are hidden once the organisation loses the site.
_ABOUT_A_SITE = ("case.", "exclusion.", "breach.")
# The details whose values are codes. Any other holds what someone typed.
_CODED = ("change", "how", "permissions", "role", "status", "type", "was")
_CODE_LABELS = {value: label.lower() for value, label in ReportType.choices}


class Line(NamedTuple):
    at: datetime
    who: str
    address: str | None
    event: str
    what: str
    subject: str
    subject_name: str
    link: str
    details: str


def get_page(caller: MemberCaller, kind: str, before: datetime | None) -> tuple[list[Line], datetime | None]:
    """Return a page of the log of one of `KINDS`, and the time at which the next page starts."""
    caller.require_permission(MANAGE)
    own = Q(tenant=caller.tenant_id)
    if kind == "calls":
        found = search.search_entries([API_CALLS & own], before=before)
    else:
        events = [Event.PAGE_READ] if kind == "reads" else list(_CHANGES)
        found = search.search_entries([search.CHANGES & own], before=before, event__in=events)
    return build_lines(caller, found.entries), found.searched_to


def build_lines(caller: MemberCaller, entries: Sequence[AuditEntry]) -> list[Line]:
    """Return the entries that the organisation may see, formatted for showing."""
    entries = _without_others_breaches(caller, [entry for entry in entries if entry.event in SHOWN])
    uuids = set(list_mentioned_ids(entries))
    own_ids, links = _own_actor_ids(caller, uuids), _subject_urls(caller, uuids)
    claims = Claim.objects.filter(tenant_id=caller.tenant_id, uuid__in=uuids)
    named = (
        get_display_names(own_ids)
        | _former_member_labels(caller, own_ids)
        | {claim.uuid: claim.description for claim in claims}
    )
    shown = []
    for entry in entries:
        kind, actor, subject = (
            entry.actor.partition(":")[0],
            parse_uuid(entry.actor),
            parse_uuid(entry.subject),
        )
        own = kind in ("user", "token") and actor in own_ids
        who = named.get(actor) or format_token_name(actor) if own else _outside_actor_labels().get(kind)
        is_visible = subject in links or not entry.event.startswith(_ABOUT_A_SITE)
        if not who or not (own or (is_visible and entry.event not in _USES)):
            continue
        wording = (_LIMITS if "requests_per_minute" in entry.detail else SHOWN)[entry.event]
        details = {key: entry.detail[key] for key in (*wording.details, "was") if key in entry.detail}
        shown.append(
            Line(
                entry.at,
                who,
                entry.address if own else None,
                entry.event,
                wording.label,
                entry.subject,
                entry.subject if entry.event in _USES else named.get(subject, ""),
                links.get(subject, ""),
                format_details(details if entry.event in _USES else _codes_as_words(details)),
            )
        )
    return shown


def _codes_as_words(value: Any) -> Any:
    """Return details with `read_only` as "read only", `reports:write` as "write reports", and so on."""
    if isinstance(value, dict):
        return {key: _codes_as_words(each) if key in _CODED else each for key, each in value.items()}
    if isinstance(value, list):
        return [_codes_as_words(each) for each in value]
    if isinstance(value, str):
        return _CODE_LABELS.get(value) or " ".join(reversed(value.split(":"))).replace("_", " ")
    return value


def _without_others_breaches(caller: MemberCaller, entries: list[AuditEntry]) -> list[AuditEntry]:
    """Drop the breaches that happened on another organisation's site under an excluded domain."""
    subjects = {entry.subject for entry in entries if entry.event == Event.BREACH_FOUND}
    if not subjects:
        return entries
    policies = list(visible_policies(caller).filter(uuid__in=subjects))
    breached = list_breached_policy_ids(caller, policies)
    disclosed = {str(policy.uuid) for policy in policies if policy.pk in breached}
    return [entry for entry in entries if entry.event != Event.BREACH_FOUND or entry.subject in disclosed]


def _outside_actor_labels() -> dict[str, str]:
    """Return labels for outside actors. Other organisations' users and tokens have none, and are hidden."""
    staff = f"{settings.UCAP_OPERATOR_NAME} staff"
    return {
        SYSTEM.name: "The portal",
        "staff": staff,
        "command-line": staff,
        "mail": "Someone with the case's reply address",
        "authorization": "Whoever proved the site",
    }


def _own_actor_ids(caller: MemberCaller, uuids: set[UUID]) -> set[UUID]:
    """Return the ids among `uuids` that are, or were, the organisation's members and tokens."""
    tenant = caller.tenant_id
    about = AuditEntry.objects.filter(search.CHANGES, subject__in=list(map(str, uuids)))
    former = search.filter_without_index(
        about, tenant=tenant, event__in=[Event.MEMBER_REMOVED, Event.TOKEN_ISSUED]
    )
    return {
        *Membership.objects.filter(tenant=tenant, user__uuid__in=uuids).values_list("user__uuid", flat=True),
        *SiteToken.objects.filter(tenant=tenant, uuid__in=uuids).values_list("uuid", flat=True),
        *map(UUID, former.values_list("subject", flat=True)),
    }


def _former_member_labels(caller: MemberCaller, uuids: set[UUID]) -> dict[UUID | None, str]:
    """Return anonymous labels for former members who have changed their address since they left."""
    about = AuditEntry.objects.filter(search.CHANGES, subject__in=list(map(str, uuids))).order_by("at")
    removals = search.filter_without_index(about, tenant=caller.tenant_id, event=Event.MEMBER_REMOVED)
    left = dict(removals.values_list("subject", "at"))
    changes = search.filter_without_index(about, event=Event.ACCOUNT_CHANGED).filter(detail__changed="email")
    moved = {UUID(each.subject) for each in changes if each.subject in left and each.at > left[each.subject]}
    back = Membership.objects.filter(tenant=caller.tenant_id, user__uuid__in=moved)
    moved -= set(back.values_list("user__uuid", flat=True))
    return {uuid: f"Former member {uuid.hex[:8]}" for uuid in moved}


def _subject_urls(caller: MemberCaller, uuids: set[UUID]) -> dict[UUID | None, str]:
    """Return the URL of each case and exclusion among `uuids` that the caller can see."""
    return {
        uuid: reverse(route, args=[caller.tenant_id, uuid])
        for route, rows in (
            ("site:case", visible_cases(caller)),
            ("site:exclusion", visible_policies(caller)),
        )
        for uuid in rows.filter(uuid__in=uuids).values_list("uuid", flat=True)
    }
