"""The turn protocol in a seeded model, judged by what the site sees."""

import os
from collections import Counter

import pytest

from tests.sdk.turn_model import Instance, World
from tests.support.rates import is_spread_out, most_within, worst_excess
from ucap.scopes import Limit
from ucap.wire import Conduct, Platform

SEEDS = int(os.environ.get("TEST_MODEL_SEEDS", 8))
SHOPS = Platform("Shops", ("shops.test",), 0.5)


def times(world, where=lambda visit: True):
    return [visit.at for visit in world.visits if where(visit)]


def on_one_host(world, instances, conduct, workers=1, limits=()):
    for _ in range(instances):
        instance = Instance(world, conduct)
        for number in range(workers):
            instance.crawl(lambda: ("a.test", limits), robots_first=number == 0)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_fault_takes_a_fleet_past_a_sites_limit(seed):
    world = World(seed)
    chance = world.chance
    whole, part = Limit(1, chance.choice([3, 10, 30, 90])), Limit(2, chance.choice([1, 2, 7]))
    is_slow = seed % 2  # Otherwise nearly every turn is used, so one too many shows.
    world.portal_latency = lambda: chance.choice([0.002] * 20 + [0.2, 4] * is_slow)
    world.connect_time = lambda: chance.choice([0, 0, 0, 0.1] + [1.9, 6] * is_slow)
    world.site_latency = lambda: chance.choice([0, 0.01, 0.99])

    def start_instance():
        crawler_class = chance.choice(["search", "news"])
        delay = {"search": 0, "news": 0.3}[crawler_class]
        instance = Instance(world, Conduct(host_delay_seconds=delay), crawler_class)
        for limits in chance.choices([(whole,), (whole, part)], [3, 1], k=chance.randint(1, 3)):
            instance.crawl(lambda limits=limits: (chance.choice(["a.test", "www.a.test"]), limits))
        if chance.random() < 0.3:
            instance.crawl_without_waiting("a.test", (whole,), chance.choice([0.3, 5]))

    for _ in range(5):
        start_instance()
    while world.now < 500:
        world.run(chance.expovariate(1 / 25))
        alive = [instance for instance in world.instances if instance.is_alive]
        match chance.choice(["kill", "freeze", "cut off", "lose", "lose unseen"]):
            case "kill":
                chance.choice(alive).is_alive = False
                start_instance()
            case "freeze":
                chance.choice(alive).frozen_until = world.now + chance.uniform(0, 20)
            case fault:
                for instance in [] if fault == "lose" else chance.sample(alive, chance.randint(1, 3)):
                    instance.cut_off_until = world.now + chance.uniform(0, 40)
                if fault != "cut off":
                    world.lose_turns()
    for limit in (whole, part):
        seen = times(world, lambda visit, limit=limit: limit in visit.limits)
        assert most_within(seen, 60) <= limit.requests_per_minute
        assert is_spread_out(seen, limit.requests_per_minute)
    assert world.visits


@pytest.mark.parametrize(
    ("instances", "workers", "delay"), [(1, 1, 1), (1, 8, 0.1), (6, 4, 0.2), (50, 1, 0.5)]
)
def test_a_host_gets_its_pace_and_no_more_and_no_instance_starves(instances, workers, delay):
    world = World(instances)
    world.connect_time = lambda: world.chance.uniform(0, delay / 10)
    # A fleet that starts all at once queues at the portal.
    world.queue_time = lambda: world.chance.uniform(0, 1) if world.now < 0.2 else 0
    on_one_host(world, instances, Conduct(host_delay_seconds=delay), workers)
    world.run(60)
    assert worst_excess(times(world), delay) <= 2
    assert len(world.visits) >= 0.9 * 60 / delay
    shares = Counter(visit.instance for visit in world.visits)
    assert (len(shares), min(shares.values()) >= max(shares.values()) / 2) == (instances, True)


@pytest.mark.parametrize("rate", [6, 600])
def test_a_limit_is_used_and_shared_fairly(rate):
    world = World(rate)
    on_one_host(world, 6, Conduct(), limits=(Limit(1, rate),))
    world.run(20)
    world.visits.clear()
    world.run(130)
    assert 0.9 * rate <= most_within(times(world), 60) <= rate
    assert len({visit.instance for visit in world.visits}) == 6


def test_hosts_on_a_platform_keep_both_paces():
    world = World(1)
    for _ in range(5):
        instance = Instance(world, Conduct(host_delay_seconds=2, platforms=(SHOPS,)))
        for _ in range(4):
            instance.crawl(lambda: (f"{world.chance.randrange(30)}.shops.test", ()))
    world.run(60)
    assert worst_excess(times(world), 0.5) <= 2
    assert len(world.visits) >= 0.8 * 120
    for host in {visit.host for visit in world.visits}:
        assert worst_excess(times(world, lambda visit, host=host: visit.host == host), 2) <= 2


@pytest.mark.parametrize("delay", [0, 0.2])
def test_one_429_pauses_every_instance_and_those_that_start_later(delay):
    world, conduct = World(1), Conduct(host_delay_seconds=delay, backs_off=True)
    world.site_latency = lambda: 0.05
    on_one_host(world, 6, conduct)
    world.run(3)
    answers = iter([(429, "30")])
    world.respond = lambda host: next(answers, (200, None))
    world.run(10)
    on_one_host(world, 1, conduct)
    world.run(25)
    (refused_at,) = times(world, lambda visit: visit.status == 429)
    later = [at - refused_at for at in times(world) if at > refused_at + 2]
    assert 30 < min(later) < 32


def test_without_the_portal_hosts_keep_their_pace_and_limited_sites_wait():
    world, conduct = World(1), Conduct(host_delay_seconds=1)
    on_one_host(world, 6, conduct)
    world.instances[0].crawl(lambda: ("b.test", (Limit(1, 60),)))
    world.run(20)
    for instance in world.instances:
        instance.cut_off_until = 90
    world.run(10)
    world.visits.clear()
    world.run(60)
    assert {visit.host for visit in world.visits} == {"a.test"}
    assert 50 <= len(world.visits) <= 66
    world.run(10)
    assert times(world, lambda visit: visit.host == "b.test")


def test_instances_that_never_got_a_turn_keep_to_their_share_without_the_portal():
    world = World(1)
    instances = [Instance(world, Conduct(host_delay_seconds=0.25)) for _ in range(50)]
    world.run(2)
    for instance in instances:
        instance.cut_off_until = 90
        instance.crawl(lambda: ("a.test", ()))
    world.run(60)
    assert 200 <= len(world.visits) <= 240
    assert most_within(times(world), 1) <= 12


def test_a_program_that_retries_prepare_slowly_still_gets_turns():
    world = World(1)
    Instance(world, Conduct()).crawl_without_waiting("a.test", (Limit(1, 60),), retry_seconds=10)
    world.run(120)
    assert len(world.visits) >= 3
