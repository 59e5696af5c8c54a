"""The crawler's rules of the lease protocol, on a clock that the test moves."""

import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from ucap import Attempt, Excluded, NoLease, StaleAttempt, Verifier
from ucap.crawler.lease import Lease
from ucap.keys import PrivateKey, b64url_encode
from ucap.scopes import Scope
from ucap.urls import parse_target
from ucap.wire import AgentForm, Change, Identity, SyncReply

PAGE, ELSEWHERE = parse_target("https://example.org/page"), parse_target("https://example.com/")
ADD = Change("add", 1, Scope.parse("origin", "https://example.org"))
ADD_ELSEWHERE = Change("add", 2, Scope.parse("origin", "https://example.com"))
REMOVE = Change("remove", 1, ADD.scope)
IDENTITY = Identity("https://bots.example.net", AgentForm.DICTIONARY, b64url_encode(bytes(32)))
PORTAL_TIME = 1_700_000_000


class Driven(Lease):
    now = 0.0

    def __init__(self):
        super().__init__(lambda: self.now)

    def reply(self, cursor, *changes, reset=False, more=False, seconds=300):
        now = datetime.fromtimestamp(PORTAL_TIME + self.now, UTC)
        return SyncReply(cursor, reset, list(changes), more, seconds, 1, now, IDENTITY)

    def sync(self, *arguments, **options):
        """One exchange. Returns the cursor that was sent."""
        sync = self.start_sync()
        self.apply(sync, self.reply(*arguments, **options))
        return sync.cursor


@pytest.fixture
def lease():
    return Driven()


def test_nothing_is_sent_before_a_lease_or_after_it(lease):
    with pytest.raises(NoLease):
        lease.issue_permit(PAGE)
    lease.sync("0")
    lease.now = 299.9
    permit = lease.issue_permit(PAGE)
    lease.now = 300
    with pytest.raises(NoLease):
        lease.issue_permit(PAGE)
    with pytest.raises(NoLease):
        lease.recheck(permit)


def test_the_lease_is_timed_from_before_it_was_asked_for(lease):
    sync = lease.start_sync()
    lease.now = 100
    lease.apply(sync, lease.reply("0"))
    assert lease.remaining() == 200


@pytest.mark.skipif(not hasattr(time, "CLOCK_BOOTTIME"), reason="Linux's clock")
def test_the_lease_runs_out_during_suspend(monkeypatch):
    lease = Lease()
    lease.apply(lease.start_sync(), Driven().reply("0"))
    assert lease.remaining()
    read = time.clock_gettime
    monkeypatch.setattr(
        time, "clock_gettime", lambda clock: read(clock) + 301 * (clock == time.CLOCK_BOOTTIME)
    )
    assert not lease.remaining()


def test_changes_are_applied_before_the_lease_counts(lease):
    def changes():
        seen.append(lease.remaining())
        yield ADD

    seen, reply = [], lease.reply("1")
    reply.changes = changes()
    lease.apply(lease.start_sync(), reply)
    assert seen == [0]
    with pytest.raises(Excluded):
        lease.issue_permit(PAGE)


def test_a_reply_with_more_grants_no_lease(lease):
    lease.sync("1", ADD, more=True)
    with pytest.raises(NoLease):
        lease.issue_permit(ELSEWHERE)


def test_a_reset_drops_the_lease_and_then_the_policies(lease):
    lease.sync("1", ADD)
    lease.sync("new 1", ADD_ELSEWHERE, reset=True, more=True)
    with pytest.raises(NoLease):
        lease.issue_permit(PAGE)
    assert lease.sync("new 1") == "new 1"
    lease.issue_permit(PAGE)
    with pytest.raises(Excluded):
        lease.issue_permit(ELSEWHERE)


def test_a_reply_to_an_old_cursor_is_discarded(lease):
    old = lease.start_sync()
    lease.sync("1", ADD)
    lease.apply(old, lease.reply("0", reset=True))
    with pytest.raises(Excluded):
        lease.issue_permit(PAGE)
    assert lease.start_sync().cursor == "1"


def test_a_reply_that_comes_after_closing_grants_nothing(lease):
    sync = lease.start_sync()
    lease.close()
    lease.apply(sync, lease.reply("0"))
    assert not lease.remaining()


@pytest.mark.requirement("EXC-9")
def test_the_final_check_sees_a_policy_that_came_after_the_first(lease):
    lease.sync("0")
    permit = lease.issue_permit(PAGE)
    lease.sync("1", ADD)
    with pytest.raises(Excluded):
        lease.recheck(permit)


@pytest.mark.requirement("EXC-3")
def test_a_policy_is_acknowledged_only_when_its_attempts_have_finished(lease):
    lease.sync("0")
    affected, _unaffected = lease.issue_permit(PAGE), lease.issue_permit(ELSEWHERE)
    assert [lease.sync("1", ADD) for _ in range(3)] == ["0"] * 3
    lease.finish(affected)
    assert lease.sync("1") == "1"


def test_an_attempt_that_timed_out_holds_nothing_back_and_cannot_be_sent(lease):
    lease.sync("0")
    permit = lease.issue_permit(PAGE)
    lease.sync("1", ADD)
    lease.now = 59
    assert lease.sync("1", ADD) == "0"
    lease.now = 60
    assert lease.sync("2", REMOVE) == "1"
    with pytest.raises(StaleAttempt):
        lease.recheck(permit)


def test_an_earlier_policy_does_not_wait_for_a_later_ones_attempts(lease):
    lease.sync("0")
    first, _second = lease.issue_permit(PAGE), lease.issue_permit(ELSEWHERE)
    lease.sync("1", ADD)
    lease.sync("2", ADD, ADD_ELSEWHERE)
    lease.finish(first)
    assert [lease.sync("2", ADD_ELSEWHERE) for _ in range(2)] == ["1", "1"]


def test_a_held_cursor_is_not_skipped_so_a_restored_portal_can_reset_it(lease):
    lease.sync("0")
    permit = lease.issue_permit(PAGE)
    lease.sync("lost", ADD)
    lease.sync("restored", ADD_ELSEWHERE)
    lease.finish(permit)
    lease.start_sync()  # never answered
    assert lease.start_sync().cursor == "lost"


def test_a_signature_lasts_a_minute_and_never_outlasts_the_lease(lease):
    sync = lease.start_sync()
    lease.now = 10  # The portal may have started the lease at any time in these ten seconds.
    lease.apply(sync, lease.reply("0"))
    permit = lease.issue_permit(PAGE)
    assert permit.expires - int(permit.issued) == 60
    lease.now = 280
    assert lease.issue_permit(PAGE).expires == PORTAL_TIME + 300


def test_only_the_feed_ends_a_policy(lease):
    lease.sync("1", ADD)
    lease.now = 10**9
    lease.sync("1")
    with pytest.raises(Excluded):
        lease.issue_permit(PAGE)
    lease.sync("2", REMOVE)
    lease.issue_permit(PAGE)


def test_a_slow_reply_does_not_set_the_clock_back(lease):
    lease.sync("0")
    sync, reply = lease.start_sync(), lease.reply("0")
    lease.now = 100
    lease.apply(sync, reply)
    assert lease.issue_permit(PAGE).issued == PORTAL_TIME + 100


def test_a_signature_from_the_last_moment_of_a_slowly_granted_lease_verifies(lease):
    sync = lease.start_sync()
    reply = lease.reply("0")
    lease.now = 2
    lease.apply(sync, reply)
    lease.now = 299.5
    instance = SimpleNamespace(lease=lease, spool=SimpleNamespace(add=lambda record: None))
    attempt = Attempt(instance, "GET", PAGE.url, PAGE, None, None)
    keys = {IDENTITY.operator: {"keys": [PrivateKey(bytes(32)).public_jwk]}}
    verifier = Verifier(directories=keys, clock=lambda: PORTAL_TIME + lease.now)
    assert verifier.verify("GET", PAGE.url, attempt.headers).request_uuid == attempt.request_uuid


def test_a_blocked_job_is_refused_and_its_requests_hold_back_the_acknowledgement(lease):
    lease.sync("0")
    blocked, other = lease.issue_permit(PAGE, "night"), lease.issue_permit(PAGE, "day")
    lease.sync("1", Change("add", 1, job="night"))
    with pytest.raises(Excluded, match="night"):
        lease.recheck(blocked)
    lease.recheck(other)
    assert lease.allows(PAGE)
    assert not lease.can_acknowledge()
    lease.finish(blocked)
    assert lease.sync("2", Change("remove", 1, job="night")) == "1"
    assert lease.allows(PAGE, "night")
