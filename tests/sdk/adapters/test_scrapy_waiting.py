"""A Scrapy crawl loses no URL to a paused host, a missing lease or a full spool."""

import asyncio
import time
from types import SimpleNamespace

import pytest
import scrapy
from scrapy.crawler import AsyncCrawlerRunner

from tests.sdk.adapters.clients import SCRAPY_ON_LOOPBACK, event_loop, run
from tests.sdk.fleet import TOKEN, problem
from tests.sdk.servers import Server
from tests.support.waiting import eventually
from ucap import RobotsUnavailable
from ucap.scrapy import Addon

OK = (200, {}, b"")
PLAIN_QUEUE = {"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue"}


class Pages(scrapy.Spider):
    name = "pages"

    async def start(self):
        for url in self.start_urls:
            yield self.page(url)

    def page(self, url):
        return scrapy.Request(url, self.parse, errback=self.fail)

    def parse(self, response):
        self.fetched.append(response.url)

    def fail(self, failure):
        self.failed.append(failure.value.__cause__)


class ListScheduler:
    """Like those that keep a shared queue, it makes no use of SCHEDULER_PRIORITY_QUEUE."""

    supports_skip_dupefilter_once = True

    def __init__(self):
        self.requests = []

    def has_pending_requests(self):
        return bool(self.requests)

    def enqueue_request(self, request):
        return not self.requests.append(request)

    def next_request(self):
        return self.requests.pop() if self.requests else None


class Crawl:
    def __init__(self, settings, urls):
        self.fetched, self.failed = [], []
        self.done = run(self.start(settings, urls))

    async def start(self, settings, urls):
        runner = AsyncCrawlerRunner(settings)
        self.scrapy = runner.create_crawler(Pages)
        return runner.crawl(self.scrapy, start_urls=urls, fetched=self.fetched, failed=self.failed)

    def add(self, url):
        event_loop().call_soon_threadsafe(self.scrapy.engine.crawl, self.scrapy.spider.page(url))

    def wait_until_only_queued(self, count):
        async def is_so():
            engine = self.scrapy.engine
            return not engine.downloader.active and len(engine.scheduler) == count

        eventually(lambda: self.done.done() or self.scrapy.stats.get_value("ucap/postponed"), timeout=60)
        assert not self.done.done()
        eventually(lambda: run(is_so()), timeout=60)

    def finish_reason(self):
        run(asyncio.wait([self.done]))
        return self.scrapy.stats.get_value("finish_reason")

    def stop(self):
        run(self.scrapy.stop_async())
        return self.finish_reason()


@pytest.fixture
def site():
    with Server() as server:
        server.pages = [f"{server.url}/{number}" for number in range(41)]
        yield server


@pytest.fixture
def start(fleet, spool_dir, tmp_path, monkeypatch):
    monkeypatch.setattr("scrapy.core.engine.ExecutionEngine._SLOT_HEARTBEAT_INTERVAL", 0.05)
    fleet.shares_pauses = False  # One that was on its way would outlast a jump of the clock.
    crawls = []

    def start_crawl(urls, **settings):
        defaults = {
            "ADDONS": {Addon: 0},
            "UCAP_PORTAL_URL": fleet.url,
            "UCAP_FLEET_TOKEN": TOKEN,
            "UCAP_SPOOL_DIR": str(spool_dir),
            "JOBDIR": str(tmp_path / "job"),
            "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
        }
        crawls.append(Crawl(SCRAPY_ON_LOOPBACK | defaults | settings, urls))
        return crawls[-1]

    yield start_crawl
    for crawl in crawls:
        crawl.stop()


@pytest.fixture
def clock(monkeypatch):
    """Adding to `ahead` lets pauses run out."""
    clock = SimpleNamespace(ahead=0)
    ahead = SimpleNamespace(clock_gettime=lambda which: time.clock_gettime(which) + clock.ahead)
    monkeypatch.setattr("ucap.crawler.clock.time", ahead)
    return clock


def limit_once(site, seconds=600):
    site.respond = lambda request: (429, {"Retry-After": seconds}, b"") if len(site.log) == 1 else OK


@pytest.mark.parametrize(
    ("seconds", "settings"), [(600, {}), (120, {"JOBDIR": None}), (600, PLAIN_QUEUE)], ids=str
)
def test_a_paused_host_holds_up_no_other_and_is_crawled_afterwards(
    start, fleet, site, clock, seconds, settings
):
    fleet.promise(backs_off=True)
    limit_once(site, seconds)
    crawl = start(site.pages, **settings)
    crawl.wait_until_only_queued(41)
    crawl.add(other := f"http://localhost:{site.port}/other")
    assert eventually(lambda: crawl.fetched) == [other]
    assert len(site.log) == 2

    clock.ahead += seconds
    assert crawl.finish_reason() == "finished"
    assert (sorted(crawl.fetched), crawl.failed) == (sorted([*site.pages, other]), [])


@pytest.mark.parametrize("settings", [{}, PLAIN_QUEUE], ids=str)
def test_a_paused_hosts_requests_survive_a_stop(start, fleet, site, settings):
    fleet.promise(backs_off=True)
    limit_once(site)
    first = start(site.pages, **settings)
    first.wait_until_only_queued(41)
    assert (first.stop(), first.failed) == ("shutdown", [])
    second = start(site.pages, **settings)
    assert second.finish_reason() == "finished"
    assert sorted(second.fetched) == sorted(site.pages)


def test_with_another_scheduler_a_paused_hosts_requests_wait_in_the_downloader(
    start, fleet, site, clock, caplog
):
    fleet.promise(backs_off=True)
    limit_once(site)
    crawl = start(site.pages, SCHEDULER=ListScheduler)
    eventually(lambda: "are waiting" in caplog.text, timeout=60)
    clock.ahead += 600
    assert crawl.finish_reason() == "finished"
    assert (sorted(crawl.fetched), crawl.failed) == (sorted(site.pages), [])


def test_a_robots_txt_that_is_down_at_first_contact_is_waited_for(start, fleet, site, clock):
    fleet.promise(obeys_robots_txt=True)
    site.respond = lambda request: (503, {}, b"")
    crawl = start(site.pages)
    crawl.wait_until_only_queued(41)
    with Server() as same_host:
        crawl.add(other := f"{same_host.url}/other")
        assert eventually(lambda: crawl.fetched) == [other]
    site.respond = lambda request: OK
    clock.ahead += 60
    assert crawl.finish_reason() == "finished"
    assert (len(crawl.fetched), crawl.failed) == (42, [])


def test_a_site_that_stays_down_is_given_up_aloud_so_the_crawl_ends(start, fleet, site, clock, caplog):
    fleet.promise(obeys_robots_txt=True)
    site.respond = lambda request: (503, {}, b"")
    crawl = start(site.pages)
    crawl.wait_until_only_queued(41)
    tries = len(site.log)
    clock.ahead += 3601
    eventually(lambda: len(site.log) > tries)
    crawl.wait_until_only_queued(41)
    assert not crawl.failed
    clock.ahead += 60
    assert crawl.finish_reason() == "finished"
    assert [type(error) for error in crawl.failed] == [RobotsUnavailable] * 41
    assert caplog.text.count(f"Giving up on {site.url}") == 1


def test_a_site_with_a_long_crawl_delay_is_never_given_up(start, fleet, site, clock):
    fleet.promise(obeys_robots_txt=True)
    site.respond = lambda request: (200, {}, b"User-agent: *\nCrawl-delay: 400")
    crawl = start(site.pages[:6], UCAP_GIVE_UP_SECONDS=1, CONCURRENT_REQUESTS_PER_DOMAIN=8)
    for left in range(5, 0, -1):
        crawl.wait_until_only_queued(left)
        clock.ahead += 400
    assert crawl.finish_reason() == "finished"
    assert (len(crawl.fetched), crawl.failed) == (6, [])


@pytest.mark.parametrize("max_portal_wait", [0, float("inf")])
@pytest.mark.parametrize("trouble", ["no_lease", "spool_full"])
def test_requests_survive_a_crawl_that_ends_while_it_cannot_send(
    start, fleet, site, clock, trouble, max_portal_wait
):
    def end_lease(request):
        fleet.before_sync = lambda: problem(500, "down")
        eventually(lambda: first.scrapy.get_addon(Addon).crawler.instance().lease.last_sync_error)
        clock.ahead += 300
        return OK

    options = {"max_portal_wait": max_portal_wait}
    if trouble == "no_lease":
        site.respond = end_lease
    else:
        fleet.before_records, options["max_spool_bytes"] = lambda: problem(500, "down"), 300
    first = start(site.pages, UCAP_OPTIONS=options)
    if max_portal_wait:
        eventually(lambda: first.fetched, timeout=60)
        assert first.stop() == "shutdown"
    else:
        assert first.finish_reason() == f"ucap_{trouble}"
    assert (len(first.fetched), first.failed) == (1, [])

    site.respond = lambda request: OK
    fleet.before_sync = fleet.before_records = lambda: None
    second = start(site.pages)
    assert second.finish_reason() == "finished"
    assert sorted(first.fetched + second.fetched) == sorted(site.pages)
