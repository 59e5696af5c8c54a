"""A new instance loads only what is live, and compaction costs no instance a change."""

import random
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F

from apps.core.audit import SYSTEM
from apps.core.database.append_only import permit_changes
from apps.crawlers import instances
from apps.crawlers.models import Instance
from apps.exclusions import actions, feed, propagation, tasks
from apps.exclusions.models import LIVE, FeedEntry, Policy, Restore
from tests.portal import world
from tests.support import clients

pytestmark = pytest.mark.usefixtures("paused")


@pytest.fixture
def paused(owner):
    with world.jobs_paused():
        yield


class Follower(clients.Instance):
    def __init__(self, fleet):
        super().__init__(fleet)
        self.paths = {}

    def sync(self):
        reply = super().sync()
        if reply["reset"]:
            self.paths.clear()
        for change in reply["changes"]:
            self.paths.pop(change["policy"], None)
            if change["op"] == "add":
                self.paths[change["policy"]] = change["scope"]["path"]
        return reply


def add(path):
    policy = Policy.objects.create(
        site="org.example./", scope_type="path_prefix", path=path, crawler_class="all", status="pending"
    )
    actions.publish_policy(policy)
    return policy


def live():
    return dict(Policy.objects.filter(status__in=LIVE).values_list("pk", "path"))


def compact_after(**period):
    with permit_changes():
        FeedEntry.objects.update(created_at=F("created_at") - timedelta(**period))
    world.run_job(tasks.compact_feed)


def test_a_first_load_skips_what_has_ended_but_not_what_ends_during_it(fleet, monkeypatch):
    monkeypatch.setattr(feed, "PAGE_SIZE", 1)
    first, ended, _ = add("/first"), add("/ended"), add("/last")
    actions.end_policy(SYSTEM, ended)
    newcomer = Follower(fleet)
    replies = [newcomer.sync()]
    actions.end_policy(SYSTEM, first)
    replies += [newcomer.sync(), newcomer.sync()]
    assert [(change["op"], change["scope"]["path"]) for reply in replies for change in reply["changes"]] == [
        ("add", "/first"),
        ("add", "/last"),
        ("remove", "/first"),
    ]
    assert [reply["lease_seconds"] for reply in replies] == [0, 0, 300]


def test_compaction_resets_only_an_instance_that_missed_a_removal_and_is_no_restore(fleet):
    ended, _ = add("/ended"), add("/kept")
    sleeper, current = Follower(fleet), Follower(fleet)
    sleeper.sync(), current.sync()
    actions.end_policy(SYSTEM, ended)
    current.sync()
    compact_after(days=1)
    assert FeedEntry.objects.count() == 3
    compact_after(days=2)
    assert not current.sync()["reset"]
    add("/new")
    assert not current.sync()["reset"]
    compact_after(days=3)

    assert FeedEntry.objects.count() == 2
    assert (sleeper.sync()["reset"], current.sync()["reset"]) == (True, False)
    assert sleeper.paths == current.paths == live()
    assert not Restore.objects.exists()


def test_compaction_during_a_sync_hides_no_removal(fleet, monkeypatch):
    ended, follower, read = add("/ended"), Follower(fleet), feed.read
    follower.sync()
    actions.end_policy(SYSTEM, ended)
    add("/new")

    def compact_first(*arguments):
        compact_after(days=3)
        return read(*arguments)

    monkeypatch.setattr(feed, "read", compact_first)
    follower.sync()
    assert follower.paths == live()


def test_a_restore_is_noticed_after_compaction_and_during_a_first_load(fleet, monkeypatch):
    monkeypatch.setattr(feed, "PAGE_SIZE", 1)
    actions.end_policy(SYSTEM, add("/ended"))
    add("/kept")
    compact_after(days=3)
    lost, loader = add("/lost"), Follower(fleet)
    assert loader.sync()["more"]
    with permit_changes():
        FeedEntry.objects.filter(version=lost.version).delete()
        lost.delete()
    add("/same-version")
    assert loader.sync()["reset"]
    assert Restore.objects.count() == 1


@pytest.mark.parametrize("seed", range(2))
def test_whoever_gets_a_lease_holds_exactly_the_live_policies(fleet, monkeypatch, seed):
    monkeypatch.setattr(feed, "PAGE_SIZE", 2)
    chance, followers, policies, leases = random.Random(seed), [Follower(fleet)], [], 0
    for step in range(150):
        match chance.choices(["add", "end", "compact", "join", "sync"], [3, 2, 1, 0.4, 10])[0]:
            case "add":
                policies.append(add(f"/{step}"))
            case "end" if policies:
                actions.end_policy(SYSTEM, policies.pop(chance.randrange(len(policies))))
            case "compact":
                compact_after(days=1.5)
            case "join":
                followers = [*followers[-2:], Follower(fleet)]
            case "sync":
                follower = chance.choice(followers)
                if follower.sync()["lease_seconds"]:
                    leases += 1
                    assert follower.paths == live()
    assert leases > 10
    assert not Restore.objects.exists()


@pytest.mark.parametrize(("changes", "most_statements"), [(0, 3), (2, 5)])
def test_a_sync_takes_few_statements_and_reads_no_policy(fleet, changes, most_statements):
    add("/private")
    follower, statements = Follower(fleet), []
    follower.sync()
    for number in range(changes):
        add(f"/{number}")

    def note(execute, sql, *rest):
        statements.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        reply = follower.sync()
    assert (len(reply["changes"]), reply["lease_seconds"]) == (changes, 300)
    assert 0 < len(statements) <= most_statements
    assert not any(Policy._meta.db_table in sql for sql in statements)


def test_an_instance_that_was_given_up_for_gone_counts_again_when_it_syncs(fleet):
    instance = fleet.instance()
    Instance.objects.update(lease_expires_at=world.ago(seconds=1))
    instances.mark_expired_absent()
    assert not Instance.objects.get().present
    instance.sync()
    instances.mark_expired_absent()
    add("/private")
    world.run_job(tasks.propagate)
    assert Policy.objects.get().status == "pending"


def test_a_backlog_settles_in_one_run_newest_first(monkeypatch):
    monkeypatch.setattr(propagation, "POLICIES_PER_PASS", 2)
    paths = [add(f"/{number}").path for number in range(5)]
    world.run_job(tasks.propagate)
    active = Policy.objects.filter(status="active").order_by("-active_since")
    assert list(active.values_list("path", flat=True)) == paths
