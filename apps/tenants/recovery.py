"""A domain's buyer also gets its mailboxes. This says when that may have happened to an account's."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q

from apps.accounts.models import User
from apps.tenants import sites
from apps.tenants.models import Claim, Dispute, Membership


class OwnershipProblem(NamedTuple):
    site: str
    tenant_id: UUID
    since: datetime
    kind: str


class Mailbox:
    """The claims that say something about who controls an account's mail."""

    def __init__(self, user: User) -> None:
        self._user = user
        self.tenants = set(Membership.objects.filter(user=user).values_list("tenant_id", flat=True))
        host = user.email.rpartition("@")[2]
        domain = sites.domain_key(sites.registrable_domain(host))
        above = [key for key in sites.covering_keys(sites.domain_key(host)) if sites.covers(domain, key)]
        # The mail's host, the domains above it, and their websites with and without www.
        self._main = {key + rest for key in above for rest in ("", "/", "www./")}
        # Another host counts only for its own organisation, or whoever ran one could lock everyone out.
        main, under = Q(site__in=self._main), sites.within(domain)
        self._claims = list(Claim.objects.filter(main | under & Q(tenant_id__in=self.tenants)))
        disputes = Dispute.objects.filter(main | under & Q(claim__tenant_id__in=self.tenants))
        self._disputes = list(disputes.filter(status__in=Dispute.UNRESOLVED).select_related("claim"))
        disputed = {dispute.site for dispute in self._disputes}
        self._live = [claim for claim in self._claims if not claim.ended_at]
        self._sound = [claim for claim in self._live if not (claim.suspended or claim.site in disputed)]

    def troubles(self) -> list[OwnershipProblem]:
        return [each for each in self._all_troubles() if self._concerns(each) and not self._outweighed(each)]

    def holds_domain(self, tenants: Collection[UUID]) -> bool:
        return any(claim.tenant_id in tenants and claim.site in self._main for claim in self._sound)

    def _all_troubles(self) -> Iterator[OwnershipProblem]:
        for dispute in self._disputes:
            yield OwnershipProblem(dispute.site, dispute.claim.tenant_id, dispute.created_at, "disputed")
        for claim in self._claims:
            if since := claim.ended_at or claim.absent_since:
                yield OwnershipProblem(
                    claim.site, claim.tenant_id, since, "lost" if claim.ended_at else "suspended"
                )

    def _concerns(self, trouble: OwnershipProblem) -> bool:
        """An outsider's account is spared if it is newer than the trouble, or is with today's holder."""
        return trouble.tenant_id in self.tenants or (
            self._user.created_at < trouble.since and not self.holds_domain(self.tenants)
        )

    def _outweighed(self, trouble: OwnershipProblem) -> bool:
        """Whether the same organisation still shows that the domain is its own."""
        others = (claim for claim in self._live if claim.tenant_id != trouble.tenant_id)
        if trouble.site in self._main:
            gave_up = trouble.kind == "lost" and all(claim.site != trouble.site for claim in others)
            return gave_up and self.holds_domain([trouble.tenant_id])
        if trouble.kind == "lost":
            return any(claim.tenant_id == trouble.tenant_id for claim in self._sound)
        return self.holds_domain([trouble.tenant_id])


def describe_mailbox_risk(user: User) -> str:
    mailbox = Mailbox(user)
    # An account that leads nowhere has nothing to steal.
    troubles = mailbox.troubles() if mailbox.tenants or user.staff_role else []
    return "; ".join(f"{sites.describe(each.site)} is {each.kind}" for each in troubles[:3])


def can_join(user: User, tenant_id: UUID) -> bool:
    """False where a domain's buyer names an address whose account its seller can still sign in to."""
    mailbox = Mailbox(user)
    lost = [each for each in mailbox.troubles() if each.kind == "lost" and each.tenant_id != tenant_id]
    return not (lost and user.has_usable_password() and mailbox.holds_domain([tenant_id]))
