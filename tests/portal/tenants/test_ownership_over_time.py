"""Three tenants fight over one domain for months, and the portal must always agree with the model."""

import os
from datetime import timedelta

import pytest
from django.test import override_settings
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from apps.accounts.models import StaffToken
from apps.core.audit import SYSTEM
from apps.records import retention
from apps.tenants import tasks
from apps.tenants.actions import first_owners
from apps.tenants.models import Claim, Dispute, SiteToken
from tests.portal import world
from tests.portal.tenants.ownership_model import CLAIMABLE, CRAWLED, Model, Proof
from tests.support.clients import Applicant, Client, enroll, ok, publish, record_line, unpublish

# For a longer search: OWNERSHIP_RUNS=200 OWNERSHIP_SEED=2
RUNS, SEED = int(os.environ.get("OWNERSHIP_RUNS", 6)), int(os.environ.get("OWNERSHIP_SEED", 1))
LOOKUP_STATUS = {"verified": 200, "withheld": 200, "expired": 410, "not_found": 404}
any_one = st.integers(0, 999)


def pick(things, number):
    things = list(things)
    return things[number % len(things)]


def name_of(row):
    return ("*." if row["scope"] == "domain" else "") + row["origin"].removeprefix("https://")


def url_of(host, at):
    """A path of its own for each request, so that a line without an id fits only one."""
    return f"https://{host}/{at:%j-%H%M}"


class Rivalry(RuleBasedStateMachine):
    def __init__(self, clock, dns):
        super().__init__()
        world.reset_database_while_paused()
        dns.records.clear()
        self.clock, self.dns, self.model = clock, dns, Model(clock.now)
        stranger = Client(world.http_client(checked=False))
        self.tenants = [enroll(stranger, dns, f"https://home{number}.example") for number in range(3)]
        for tenant in self.tenants:
            first_owners.confirm_contact(SYSTEM, world.claim_of(tenant).get().tenant)
        self.fleet, self.staff = world.add_fleet("search"), world.add_staff("lead@bots.example.net", "lead")
        for tokens in (SiteToken, StaffToken):
            tokens.objects.update(expires_at=world.ago(days=-10_000))

    def tick(self, **period):
        self.clock.now += timedelta(minutes=1, **period)
        self.model.now = self.clock.now

    def claim_path(self, claim):
        origin, scope = (
            f"https://{claim.site.removeprefix('*.')}",
            "domain" if "*" in claim.site else "origin",
        )
        listed = self.tenants[claim.tenant].list_all("/origins")
        (uuid,) = (row["origin_uuid"] for row in listed if (row["origin"], row["scope"]) == (origin, scope))
        return f"/origins/{uuid}"

    def dispute_uuid(self, dispute):
        rows = Dispute.objects.filter(challenger__challenge_value=dispute.proof.challenge["value"])
        (row,) = (
            row for row in rows if row.unresolved and row.pattern.removeprefix("https://") == dispute.site
        )
        return str(row.uuid)

    def crawl(self):
        """After every step, so that each stretch of time has records."""
        self.tick()
        lines = {host: record_line(url_of(host, self.clock.now), self.clock.now) for host in CRAWLED}
        ok(self.fleet.ship(*lines.values()))
        for host, line in lines.items():
            self.model.crawl(line["request_uuid"], host)
        self.tick()

    @rule(tenant=st.integers(0, 2), site=st.sampled_from(CLAIMABLE))
    def prove(self, tenant, site):
        scope = "domain" if "*" in site else "origin"
        applicant = Applicant(self.tenants[tenant], f"https://{site.removeprefix('*.')}", scope=scope)
        applicant.publish(self.dns)
        assert applicant.verify()["status"] == self.model.prove(tenant, site, Proof(applicant.challenge))

    @rule(tenant=st.integers(0, 2), site=st.sampled_from(CLAIMABLE), days=st.sampled_from([1, 8]))
    def prove_and_wait(self, tenant, site, days):
        self.prove(tenant, site)
        self.crawl()
        self.wait(days)

    @precondition(lambda self: self.model.claims)
    @rule(number=any_one, days=st.sampled_from([0, 1]))
    def remove_or_restore_a_proof(self, number, days):
        proof = pick([*self.model.claims.values(), *self.model.disputes], number).proof
        (unpublish if proof.published else publish)(self.dns, proof.challenge)
        proof.published = not proof.published
        if days:
            self.wait(days)

    @precondition(lambda self: self.model.claims)
    @rule(number=any_one, ask_for_history=st.booleans())
    def release_or_get_history(self, number, ask_for_history):
        claim = pick(self.model.claims.values(), number)
        tenant, path = self.tenants[claim.tenant], self.claim_path(claim)
        if not ask_for_history:
            ok(tenant.delete(path), 204)
            self.model.release(claim)
            return
        claim.history_since = claim.began - timedelta(days=2, seconds=30)
        body = {"since": claim.history_since.isoformat(), "reason": "Ours."}
        asked = ok(tenant.post(f"{path}/history-requests", body), 201)["history_request_uuid"]
        decision = {"grant": True, "include_other_owners": True, "message": "Checked."}
        ok(self.staff.post(f"/history-requests/{asked}/decision", decision))

    @precondition(lambda self: self.model.disputes)
    @rule(number=any_one, act=st.sampled_from(["answer", "hand over", "award", "dismiss"]))
    def act_on_a_dispute(self, number, act):
        dispute = pick(self.model.disputes, number)
        holder, path = self.tenants[dispute.against.tenant], f"/disputes/{self.dispute_uuid(dispute)}"
        if act == "answer":
            publish(self.dns, ok(holder.get(path))["challenge"])
            dispute.answered = True
        elif act == "dismiss":
            ok(self.staff.post(f"{path}/decision", {"winner": "holder", "message": "No."}))
            self.model.dismiss(dispute)
        else:
            if act == "award":
                ok(self.staff.post(f"{path}/decision", {"winner": "challenger", "message": "Yes."}))
            else:
                ok(holder.post(f"{path}/hand-over"), 202)
            dispute.conceded = True
            self.model.advance(dispute)

    @rule(days=st.sampled_from([1, 3, 8, 12]))
    def wait(self, days):
        self.tick(days=days)
        for uuid in Claim.objects.filter(ended_at=None).values_list("pk", flat=True):
            tasks.recheck_claim(str(uuid))
        for claim in list(self.model.claims.values()):
            self.model.recheck(claim)
        for dispute in list(self.model.disputes):
            tasks.advance_dispute(self.dispute_uuid(dispute))
            self.model.advance(dispute)
        retention.delete_expired_records()

    @invariant()
    def portal_and_model_agree(self):
        self.crawl()
        owners = []
        for number, tenant in enumerate(self.tenants):
            for row in tenant.list_all("/origins"):
                if "home" not in (name := name_of(row)):
                    owners.append((name, number, row["health"] == "suspended"))
                    held = {name_of(each): bool(each["dispute_status"]) for each in row["held_by_others"]}
                    assert held == self.model.held_by_others(self.model.claims[name])
            self.compare_disclosure(number, tenant)
        assert sorted(owners) == sorted(
            (c.site, c.tenant, bool(c.absent_since)) for c in self.model.claims.values()
        )

    def compare_disclosure(self, number, tenant):
        expected = {record.uuid: self.model.sees(number, record) for record in self.model.records}
        results = tenant.check(*({"request_uuid": uuid} for uuid in expected))
        assert {result["request_uuid"]: result["result"] for result in results} == expected
        assert all(bool(result["record"]) == (result["result"] == "verified") for result in results)
        visible = {uuid for uuid, result in expected.items() if result == "verified"}
        assert {record["request_uuid"] for record in tenant.list_all("/requests", limit=15)} == visible
        self.compare_lines(tenant, expected)

        self.model.seen.update(expected.values())
        # Lookups and reports cost a call each, so each step tries one record of one kind, in rotation.
        step = len(expected) // len(CRAWLED)
        result = pick(sorted(set(expected.values())), step)
        uuid = pick((uuid for uuid in expected if expected[uuid] == result), step)
        lookup = tenant.get(f"/requests/{uuid}")
        assert (lookup.status_code, "url" in lookup.json()) == (LOOKUP_STATUS[result], result == "verified")
        report = tenant.post("/abuse-reports", {"request_uuids": [uuid], "type": "other"})
        assert report.status_code == (201 if lookup.is_success else lookup.status_code)
        assert "example.org" not in report.text

    def compare_lines(self, tenant, expected):
        """A record's line without its id, a line that nobody sent, and a forgery with the id."""
        lines, answers = [], []
        # Each step takes every fifth record, in rotation.
        for record in self.model.records[len(expected) // len(CRAWLED) % 5 :: 5]:
            sees, url = expected[record.uuid], url_of(record.host, record.at)
            line = {"url": url, "timestamp": record.at.isoformat()}
            forged = line | {"url": f"{url}/forged"}
            lines += [line, forged, forged | {"request_uuid": record.uuid}]
            is_known, is_shown = sees in ("verified", "withheld"), sees == "verified"
            answers += [
                ("matched" if is_known else "not_found", [], is_shown),
                ("not_found", [], False),
                ("mismatch" if is_known else sees, ["url"] * is_shown, is_shown),
            ]
        results = tenant.check(*lines)
        assert [(each["result"], each["mismatches"], bool(each["record"])) for each in results] == answers
        # A real line is never simply disowned, and the reason does not depend on there being a record.
        for real, invented in zip(results[::3], results[1::3], strict=True):
            assert real["result"] == "matched" or (real["reason"] and real == invented)


@pytest.fixture
def rivalry(clock, dns):
    with override_settings(UCAP_RATE_LIMIT_FACTOR=1000):
        yield lambda: Rivalry(clock, dns)


@pytest.mark.requirement("ENR-5", "VER-3", "VER-5", "REC-4", "API-2")
def test_no_two_owners_and_no_disclosure_or_refusal_against_the_rule(rivalry):
    run_state_machine_as_test(
        seed(SEED)(rivalry),
        settings=settings(
            max_examples=RUNS,
            stateful_step_count=20,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )


def test_one_history_with_every_kind_of_event(rivalry):
    machine = rivalry()
    for step, *arguments in [
        (machine.wait, 1),
        (machine.prove_and_wait, 0, "*.example.org", 1),
        (machine.prove_and_wait, 1, "shop.example.org", 8),
        (machine.prove_and_wait, 2, "shop.example.org", 1),
        (machine.act_on_a_dispute, 0, "answer"),
        (machine.wait, 1),
        (machine.act_on_a_dispute, 0, "award"),
        (machine.release_or_get_history, 1, True),
        (machine.remove_or_restore_a_proof, 1, 1),
        (machine.wait, 8),
        (machine.wait, 12),
        (machine.prove_and_wait, 1, "*.example.org", 8),
        (machine.prove_and_wait, 0, "*.example.org", 8),
        (machine.wait, 12),
    ]:
        step(*arguments)
        machine.portal_and_model_agree()
    assert set(+machine.model.seen) >= {
        "suspension",
        "lapse",
        "referral",
        "transfer",
        "carve-out",
        *LOOKUP_STATUS,
    }


@pytest.mark.parametrize("ending", ["hand over", "award", "silence"])
def test_histories_in_which_www_has_its_own_claim(rivalry, ending):
    machine = rivalry()
    end = (machine.wait, 8) if ending == "silence" else (machine.act_on_a_dispute, 0, ending)
    for step, *arguments in [
        (machine.prove, 0, "example.org"),
        (machine.prove, 0, "www.example.org"),
        (machine.prove_and_wait, 1, "*.example.org", 1),
        end,
        (machine.prove, 1, "www.example.org"),
        (machine.prove_and_wait, 2, "*.example.org", 1),
        end,
    ]:
        step(*arguments)
        machine.portal_and_model_agree()
    assert [(claim.site, claim.tenant) for claim in machine.model.claims.values()] == [("*.example.org", 2)]
    assert (machine.model.seen["main address"], machine.model.seen["passed along"]) == (1, 2)
