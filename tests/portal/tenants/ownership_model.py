"""The rules of docs/sites/ownership.md and disputes.md, put plainly. It shares no code with the portal.

The portal keeps periods and works out who owned a site when asked. This stamps each record with its
owners when it is made, and rubs a stamp out when a period is cut back.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import takewhile

WEEK, MONTH = timedelta(days=7), timedelta(days=30)

# Each site, and the sites that cover it, the most specific first.
COVERED_BY = {
    "*.example.org": ["*.example.org"],
    "example.org": ["example.org", "*.example.org"],
    "www.example.org": ["www.example.org", "*.example.org"],
    "*.shop.example.org": ["*.shop.example.org", "*.example.org"],
    "shop.example.org": ["shop.example.org", "*.shop.example.org", "*.example.org"],
    "eu.shop.example.org": ["*.shop.example.org", "*.example.org"],
}
MAIN_ADDRESSES = {
    "*.example.org": ["example.org", "www.example.org"],
    "*.shop.example.org": ["shop.example.org"],
}
CLAIMABLE = [site for site, chain in COVERED_BY.items() if chain[0] == site]
CRAWLED = [site for site in COVERED_BY if "*" not in site]


@dataclass(eq=False)
class Proof:
    challenge: dict
    published: bool = True


@dataclass(eq=False)
class Claim:
    site: str
    tenant: int
    began: datetime
    proof: Proof = None
    last_good: datetime = None
    absent_since: datetime = None
    history_since: datetime = None
    # Tenants whose main addresses it has disputed, and lost.
    beaten_by: set = field(default_factory=set)


@dataclass(eq=False)
class Dispute:
    site: str
    against: Claim
    challenger: int
    proof: Proof
    opened: datetime
    # The challenger's granted domain, if this is over one of its main addresses.
    domain: Claim = None
    answered: bool = False
    with_staff: bool = False
    conceded: bool = False


@dataclass
class Record:
    uuid: str
    host: str
    at: datetime
    # By site. None means that the site was nobody's, whatever was above it.
    stamps: dict


@dataclass
class Model:
    now: datetime
    seen: Counter = field(default_factory=Counter)
    claims: dict = field(default_factory=dict)
    disputes: list = field(default_factory=list)
    records: list = field(default_factory=list)

    def holder(self, site):
        return next((self.claims[outer] for outer in COVERED_BY[site] if outer in self.claims), None)

    def crawl(self, uuid, host):
        stamps = {site: self.claims[site].tenant for site in COVERED_BY[host] if site in self.claims}
        self.records.append(Record(uuid, host, self.now, stamps))

    def sees(self, tenant, record):
        holder, age = self.holder(record.host), self.now - record.at
        if not holder or holder.tenant != tenant or holder.absent_since or age > 2 * MONTH:
            return "not_found"
        then = next((record.stamps[site] for site in COVERED_BY[record.host] if site in record.stamps), None)
        for claim in filter(None, map(self.claims.get, COVERED_BY[record.host])):
            if (
                claim.tenant == tenant
                and claim.history_since
                and claim.history_since <= record.at < claim.began
            ):
                then = tenant
        if then not in (None, tenant):
            return "not_found"
        return "expired" if age > MONTH else "verified" if then == tenant else "withheld"

    def prove(self, tenant, site, proof):
        holder = self.holder(site)
        if holder and holder.tenant != tenant:
            self.disputes.append(Dispute(site, holder, tenant, proof, self.now))
            return "disputed"
        self._grant(tenant, site, proof)
        return "valid"

    def release(self, claim):
        in_doubt = claim.absent_since or self._disputes_over(claim, claim.site)
        self._end(claim, self._last_sure(claim, claim.site) if in_doubt else self.now)

    def recheck(self, claim):
        if claim.proof.published:
            claim.last_good, claim.absent_since = self.now, None
        elif not claim.absent_since:
            claim.absent_since = self.now
            self.seen["suspension"] += 1
        elif self.now - claim.absent_since > WEEK:
            self._end(claim, self._last_sure(claim, claim.site))
            self.seen["lapse"] += 1

    def dismiss(self, dispute):
        self.disputes.remove(dispute)
        if dispute.domain:
            dispute.domain.beaten_by.add(dispute.against.tenant)

    def held_by_others(self, domain):
        """Each site under it that another tenant holds, and whether the domain's holder disputes it."""
        return {
            claim.site: any(d.challenger == domain.tenant for d in self._disputes_over(claim, claim.site))
            for claim in self.claims.values()
            if domain.site in COVERED_BY[claim.site] and claim.tenant != domain.tenant
        }

    def advance(self, dispute):
        if dispute.domain and dispute.domain not in self.claims.values():
            self.dismiss(dispute)
            return
        holder = self.holder(dispute.site)
        contested = holder and holder.tenant == dispute.against.tenant
        waiting = not (dispute.answered or dispute.with_staff or dispute.conceded)
        if contested and waiting and self.now - dispute.opened < WEEK:
            return
        if not (dispute.domain or dispute).proof.published:
            self.dismiss(dispute)
        elif not contested and dispute.domain:
            self.disputes.remove(dispute)
            self._dispute_main_addresses(dispute.domain, dispute.proof)
        elif not contested:
            self.disputes.remove(dispute)
            if not holder:
                self._disown(dispute.site, dispute.opened)
            self.prove(dispute.challenger, dispute.site, dispute.proof)
        elif dispute.conceded or waiting:
            self._transfer(dispute, holder)
        else:
            dispute.with_staff = True
            self.seen["referral"] += 1

    def _transfer(self, dispute, holder):
        cut = self._last_sure(holder, dispute.site)
        self.seen["transfer" if holder.site == dispute.site else "carve-out"] += 1
        cuts = {claim: self._last_sure(claim, claim.site) for claim in self._passing(dispute)}
        for claim, at in cuts.items():
            self._end(claim, at)
            self.seen["passed along"] += claim.site != dispute.site
        self.disputes.remove(dispute)
        if dispute.domain:
            self.seen["main address"] += 1
        else:
            self._disown(dispute.site, cut)
            self._grant(dispute.challenger, dispute.site, dispute.proof)

    def _passing(self, dispute):
        """All that the holder has in the dispute, unless it would fall to a third tenant."""
        parties = (dispute.against.tenant, dispute.challenger)
        for claim in filter(None, map(self.claims.get, COVERED_BY)):
            if dispute in self._disputes_over(claim, claim.site):
                between = takewhile(dispute.site.__ne__, COVERED_BY[claim.site])
                if dispute.domain or all(
                    c.tenant in parties for c in filter(None, map(self.claims.get, between))
                ):
                    yield claim

    def _dispute_main_addresses(self, domain, proof):
        for claim in filter(None, map(self.claims.get, MAIN_ADDRESSES.get(domain.site, ()))):
            disputed = {d.against.tenant for d in self.disputes if d.domain is domain}
            if claim.tenant not in {domain.tenant, *disputed, *domain.beaten_by}:
                self.disputes.append(Dispute(claim.site, claim, domain.tenant, proof, self.now, domain))

    def _disown(self, site, since):
        for record in self.records:
            if record.at >= since and site in COVERED_BY[record.host]:
                record.stamps.setdefault(site, None)

    def _grant(self, tenant, site, proof):
        is_new = site not in self.claims
        claim = self.claims.setdefault(site, Claim(site, tenant, self.now))
        assert claim.tenant == tenant
        claim.proof, claim.last_good, claim.absent_since = proof, self.now, None
        for dispute in self.disputes:
            if dispute.against.tenant == tenant and (dispute.site == site or dispute.against is claim):
                dispute.answered = True
        if is_new:
            self._dispute_main_addresses(claim, proof)

    def _disputes_over(self, claim, site):
        return [
            d
            for d in self.disputes
            if d.against.tenant == claim.tenant
            and (site in MAIN_ADDRESSES[d.domain.site] if d.domain else d.site in COVERED_BY[site])
        ]

    def _last_sure(self, claim, site):
        return max(claim.began, min([claim.last_good, *(d.opened for d in self._disputes_over(claim, site))]))

    def _end(self, claim, cut):
        del self.claims[claim.site]
        for dispute in self.disputes:
            heir = self.holder(dispute.site)
            if (
                claim.site in COVERED_BY[dispute.site]
                and heir
                and heir.tenant == dispute.against.tenant == claim.tenant
            ):
                dispute.against = heir
        for record in self.records:
            if record.at >= cut:
                record.stamps.pop(claim.site, None)
