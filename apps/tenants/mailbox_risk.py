"""Decides whether a mailbox may have changed hands, since whoever buys a domain also gets its mail.

The same rule guards password recovery, joining an organisation, and confidential mail.
"""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Literal, NamedTuple
from uuid import UUID

from django.db.models import Q

from apps.accounts.models import User
from apps.tenants import sites
from apps.tenants.models import Claim, Dispute, Membership, Tenant

MAX_PROBLEMS_DESCRIBED = 3


class OwnershipProblem(NamedTuple):
    """A sign that an organisation may no longer control a site."""

    site: str
    tenant_id: UUID
    since: datetime
    kind: Literal["disputed", "suspended", "lost"]


class MailboxClaims:
    """The claims and disputes that show who controls an email address's domain.

    `tenant_ids` are the organisations that use the address, and `known_since` is when it was first used.
    The address's main sites are its host and the domains above it, each with and without `www`.
    """

    def __init__(self, address: str, tenant_ids: Collection[UUID], known_since: datetime) -> None:
        self.tenant_ids, self._known_since = tenant_ids, known_since
        host = address.rpartition("@")[2]
        domain = sites.domain_key(sites.registrable_domain(host))
        above = [key for key in sites.covering_keys(sites.domain_key(host)) if sites.covers(domain, key)]
        self._main_sites = {key + rest for key in above for rest in ("", "/", "www./")}
        # Any other host in the domain counts only for its own organisation. Otherwise, whoever ran one
        # could lock out every account in the domain.
        main, under = Q(site__in=self._main_sites), sites.within(domain)
        self._claims = list(Claim.objects.filter(main | under & Q(tenant_id__in=tenant_ids)))
        disputes = Dispute.objects.filter(main | under & Q(claim__tenant_id__in=tenant_ids))
        self._disputes = list(disputes.filter(status__in=Dispute.UNRESOLVED).select_related("claim"))
        disputed = {dispute.site for dispute in self._disputes}
        self._live = [claim for claim in self._claims if not claim.ended_at]
        self._healthy = [claim for claim in self._live if not (claim.suspended or claim.site in disputed)]

    def list_problems(self) -> list[OwnershipProblem]:
        """Return the reasons to think that the mailbox may have changed hands."""
        return [
            problem
            for problem in self._all_problems()
            if self._affects_address(problem) and not self._is_domain_still_proved(problem)
        ]

    def is_domain_held_by(self, tenant_ids: Collection[UUID]) -> bool:
        """Return whether one of these organisations has a healthy claim on a main site."""
        return any(
            claim.tenant_id in tenant_ids and claim.site in self._main_sites for claim in self._healthy
        )

    def _all_problems(self) -> Iterator[OwnershipProblem]:
        for dispute in self._disputes:
            yield OwnershipProblem(dispute.site, dispute.claim.tenant_id, dispute.created_at, "disputed")
        for claim in self._claims:
            if claim.ended_at:
                yield OwnershipProblem(claim.site, claim.tenant_id, claim.ended_at, "lost")
            elif claim.absent_since:
                yield OwnershipProblem(claim.site, claim.tenant_id, claim.absent_since, "suspended")

    def _affects_address(self, problem: OwnershipProblem) -> bool:
        """Return whether the problem counts for this address.

        Another organisation's problem counts only if the address was in use before it, and none of the
        address's own organisations holds the domain now.
        """
        return problem.tenant_id in self.tenant_ids or (
            self._known_since < problem.since and not self.is_domain_held_by(self.tenant_ids)
        )

    def _is_domain_still_proved(self, problem: OwnershipProblem) -> bool:
        """Return whether the problem's organisation has another claim that shows the domain to be its own."""
        if problem.site in self._main_sites:
            taken_over = any(
                claim.site == problem.site and claim.tenant_id != problem.tenant_id for claim in self._live
            )
            return problem.kind == "lost" and not taken_over and self.is_domain_held_by([problem.tenant_id])
        if problem.kind == "lost":
            return any(claim.tenant_id == problem.tenant_id for claim in self._healthy)
        return self.is_domain_held_by([problem.tenant_id])


def describe_mailbox_risk(user: User) -> str:
    """Return why the user's mailbox may have changed hands, or "" if it can be trusted for recovery."""
    claims = _claims_for_user(user)
    # An account with no organisation and no staff role gives access to nothing.
    problems = claims.list_problems() if claims.tenant_ids or user.staff_role else []
    return "; ".join(
        f"{sites.describe(problem.site)} is {problem.kind}" for problem in problems[:MAX_PROBLEMS_DESCRIBED]
    )


def may_have_changed_hands(address: str, tenant: Tenant) -> bool:
    """Return whether the organisation's mail to this address may now be read by someone else."""
    if user := User.objects.filter(email=address).first():
        return bool(_claims_for_user(user, tenant.uuid).list_problems())
    return bool(MailboxClaims(address, [tenant.uuid], tenant.created_at).list_problems())


def can_join(user: User, tenant_id: UUID) -> bool:
    """Return False if the organisation took over the user's mail domain and its seller may still sign in."""
    claims = _claims_for_user(user)
    was_lost = any(each.kind == "lost" and each.tenant_id != tenant_id for each in claims.list_problems())
    return not (was_lost and user.has_usable_password() and claims.is_domain_held_by([tenant_id]))


def _claims_for_user(user: User, *other_tenant_ids: UUID) -> MailboxClaims:
    tenant_ids = Membership.objects.filter(user=user).values_list("tenant_id", flat=True)
    return MailboxClaims(user.email, {*tenant_ids, *other_tenant_ids}, user.created_at)
