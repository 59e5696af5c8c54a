"""What deleting an account does to its organisations."""

from typing import Any

from apps.accounts.models import User
from apps.core.audit import Actor
from apps.core.problems import Conflict
from apps.tenants import people
from apps.tenants.actions import organisations
from apps.tenants.models import Membership


def leave_organisations(actor: Actor, user: User, **signal: Any) -> None:
    memberships = list(Membership.objects.filter(user=user).select_related("tenant").order_by("tenant_id"))
    if kept := [str(each.tenant) for each in memberships if people.is_last_owner(each)]:
        raise Conflict(
            f"You are the only owner of {', '.join(kept)}. Make someone else an owner, or delete it.",
            code="last_owner",
        )
    for membership in memberships:
        organisations.remove_member(actor, membership)
