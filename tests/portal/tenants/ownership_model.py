"""The rules of docs/ownership.md, as plainly as they can be put. It shares no code with the portal.

The portal keeps periods and works out who owned a site when asked. This stamps each record with its
owners when it is made, and rubs a stamp out when a period is cut back.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

WEEK, MONTH = timedelta(days=7), timedelta(days=30)

# Each site, and the sites that cover it, the most specific first.
COVERED_BY = {
    "*.example.org": ["*.example.org"],
    "example.org": ["example.org", "*.example.org"],
    "*.shop.example.org": ["*.shop.example.org", "*.example.org"],
    "shop.example.org": ["shop.example.org", "*.shop.example.org", "*.example.org"],
    "eu.shop.example.org": ["*.shop.example.org", "*.example.org"],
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


@dataclass(eq=False)
class Dispute:
    site: str
    against: Claim
    challenger: int
    proof: Proof
    opened: datetime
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

    def advance(self, dispute):
        holder = self.holder(dispute.site)
        contested = holder and holder.tenant == dispute.against.tenant
        waiting = not (dispute.answered or dispute.with_staff or dispute.conceded)
        if contested and waiting and self.now - dispute.opened < WEEK:
            return
        if not dispute.proof.published:
            self.disputes.remove(dispute)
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
        if holder.site == dispute.site:
            self._end(holder, cut)
        self._disown(dispute.site, cut)
        self.disputes.remove(dispute)
        self._grant(dispute.challenger, dispute.site, dispute.proof)

    def _disown(self, site, since):
        for record in self.records:
            if record.at >= since and site in COVERED_BY[record.host]:
                record.stamps.setdefault(site, None)

    def _grant(self, tenant, site, proof):
        claim = self.claims.setdefault(site, Claim(site, tenant, self.now))
        assert claim.tenant == tenant
        claim.proof, claim.last_good, claim.absent_since = proof, self.now, None
        for dispute in self.disputes:
            if dispute.against.tenant == tenant and (dispute.site == site or dispute.against is claim):
                dispute.answered = True

    def _disputes_over(self, claim, site):
        return [d for d in self.disputes if d.site == site and d.against.tenant == claim.tenant]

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
