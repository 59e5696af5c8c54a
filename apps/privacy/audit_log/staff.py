"""The whole audit log, searched by actor, event, organisation, subject and time."""

from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Q

from apps.accounts.authentication import StaffCaller
from apps.accounts.models import User
from apps.accounts.roles import StaffPermission
from apps.core.audit import Event
from apps.core.models import API_CALLS, AuditEntry
from apps.privacy.audit_log import search
from apps.privacy.audit_log.formatting import (
    format_details,
    get_display_names,
    list_ids_in_details,
    list_mentioned_ids,
    parse_uuid,
)
from apps.tenants import ownership
from apps.tenants.models import SiteToken, Tenant

_PEOPLE = ("user", "staff")
_ANYONE = (*_PEOPLE, "token", "fleet", "authorization")


class Line(NamedTuple):
    entry: AuditEntry
    who: str
    subject: str
    organisation: str
    details: str


def get_page(
    staff: StaffCaller,
    *,
    actor: str = "",
    event: str = "",
    organisation: UUID | str | None = None,
    subject: str = "",
    since: datetime | None = None,
    before: datetime | None = None,
) -> tuple[list[Line], datetime | None]:
    """Return a page of matching entries, and the time at which the next page starts.

    `organisation` is an organisation's id, or the key of a site that it owns.
    """
    staff.require_permission(StaffPermission.READ)
    wanted: dict[str, list[Any]] = {}
    if subject:
        wanted["subject"] = [str(uuid) for uuid in _find_user_ids(subject)] or [subject]
    if actor:
        wanted["actor"] = _expand_actor(actor)
    if organisation:
        wanted["tenant"] = [organisation] if isinstance(organisation, UUID) else _find_owner_ids(organisation)
    if event == Event.API_CALL:
        index_filters, conditions = _plan_call_search(wanted)
    else:
        index_filters, conditions = _plan_change_search(wanted | ({"event": [event]} if event else {}))
    found = search.search_entries(index_filters, before=before, since=since, **conditions)

    named = get_display_names({*list_mentioned_ids(found.entries), *list_ids_in_details(found.entries)})
    tenants = Tenant.objects.in_bulk({entry.tenant for entry in found.entries if entry.tenant})
    return [
        Line(
            entry,
            named.get(parse_uuid(entry.actor), entry.actor),
            named.get(parse_uuid(entry.subject), entry.subject),
            str(tenants.get(entry.tenant, "Deleted")) if entry.tenant else "",
            format_details(entry.detail, named),
        )
        for entry in found.entries
    ], found.searched_to


def _plan_change_search(wanted: dict[str, list[Any]]) -> tuple[list[Q], dict[str, Any]]:
    """Return index filters and other conditions for entries that are not API calls.

    The first field of `wanted` is the most selective, so its index is used.
    """
    if not wanted:
        return [search.CHANGES], {}
    (field, values), *rest = wanted.items()
    return [search.CHANGES & Q((field, value)) for value in values], {f"{key}__in": of for key, of in rest}


def _plan_call_search(wanted: dict[str, list[Any]]) -> tuple[list[Q], dict[str, Any]]:
    """Return index filters and other conditions for API calls.

    A call is indexed by its tenant or, if it has none, by its actor. Its subject holds its path.
    """
    conditions: dict[str, Any] = {"subject__contains": wanted["subject"][0]} if "subject" in wanted else {}
    actors = wanted.get("actor")
    tenants = wanted["tenant"] if "tenant" in wanted else _tenants_of_tokens(actors or []) or None
    if tenants is not None:
        conditions |= {} if actors is None else {"actor__in": actors}
        return [API_CALLS & Q(tenant=tenant) for tenant in tenants], conditions
    if actors is not None:
        return [API_CALLS & Q(tenant=None, actor=actor) for actor in actors], conditions
    return [Q()], conditions | {"event": Event.API_CALL}


def _find_user_ids(text: str) -> list[UUID]:
    return list(User.objects.filter(email=text.lower()).values_list("uuid", flat=True)) if "@" in text else []


def _expand_actor(text: str) -> list[str]:
    if "@" in text:
        return [f"{kind}:{uuid}" for uuid in _find_user_ids(text) for kind in _PEOPLE]
    if ":" not in text and (uuid := parse_uuid(text)):
        return [f"{kind}:{uuid}" for kind in _ANYONE]
    return [text.lower()]


def _find_owner_ids(site: str) -> list[UUID]:
    claim = ownership.find_holder(site)
    return [claim.tenant_id] if claim else []


def _tenants_of_tokens(actors: list[str]) -> list[UUID]:
    """Return the organisations of the tokens among `actors`.

    A token's row, or the entry for its issue, may have been deleted, so both are searched.
    """
    uuids = [uuid for actor in actors if actor.startswith("token:") and (uuid := parse_uuid(actor))]
    about = AuditEntry.objects.filter(search.CHANGES, subject__in=list(map(str, uuids)))
    tenants = {
        *SiteToken.objects.filter(uuid__in=uuids).values_list("tenant", flat=True),
        *search.filter_without_index(about, event=Event.TOKEN_ISSUED).values_list("tenant", flat=True),
    }
    return list(filter(None, tenants))
