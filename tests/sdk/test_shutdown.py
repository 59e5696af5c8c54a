import asyncio
import signal
import threading
from functools import partial

import pytest

from tests.sdk.adapters.clients import SCRAPY_ON_LOOPBACK
from tests.sdk.fleet import problem
from tests.sdk.programs import output, program
from tests.sdk.servers import Server
from tests.support.waiting import eventually


@pytest.fixture
def site():
    with Server() as server:
        yield server


@pytest.fixture
def start(tmp_path, fleet, site):
    return partial(program, folder=tmp_path, fleet=fleet, url=site.url)


def assert_left_nothing(fleet, site, instances=1):
    """A request that was cut off as it left has a record that the site knows nothing of."""
    assert site.log
    assert {seen.headers["Crawler-Request-ID"] for seen in site.log} <= {
        r.request_uuid for r in fleet.records
    }
    assert [query for _, query in fleet.releases] == [{}] * instances


@pytest.mark.requirement("REC-1")
def test_sigterm_flushes_gives_the_lease_back_and_fails_no_url(start, fleet, site):
    code = """
        import threading, ucap, ucap.httpx
        def crawl():
            while True:
                try:
                    client.get(url)
                except Exception as error:
                    print(repr(error))
        with ucap.Crawler(portal_url, fleet_token, spool_dir="spool") as crawler:
            client = ucap.httpx.Client(crawler)
            threading.Thread(target=crawl).start()
            crawl()
    """
    with start(code) as process:
        eventually(lambda: len(site.log) > 20, timeout=60)
        process.terminate()
        assert output(process, -signal.SIGTERM) == ""
    assert_left_nothing(fleet, site)


def test_sigterm_while_the_spool_is_locked_does_not_deadlock(start, fleet):
    code = """
        import signal, time, ucap
        with ucap.Crawler(portal_url, fleet_token, spool_dir="spool") as crawler:
            crawler.prepare("GET", url)
            with crawler.instance().spool._lock:
                signal.raise_signal(signal.SIGTERM)
            time.sleep(60)
    """
    with start(code) as process:
        output(process, -signal.SIGTERM)
    assert len(fleet.records) == len(fleet.releases) == 1


def test_the_applications_handler_decides_whether_it_came_before_or_after(start, fleet, site):
    code = """
        import signal, ucap, ucap.httpx
        for early in (True, False):
            signal.signal(signal.SIGTERM, (lambda *_: print("early")) if early else signal.SIG_DFL)
            crawler = ucap.Crawler(portal_url, fleet_token, spool_dir="spool").__enter__()
            if not early:
                ours = signal.signal(signal.SIGTERM, lambda *event: print("late") or ours(*event))
            signal.raise_signal(signal.SIGTERM)
            ucap.httpx.Client(crawler).get(url)
    """
    with start(code) as process:
        assert output(process).split() == ["early", "late"]
    assert_left_nothing(fleet, site, instances=2)


def test_the_handler_goes_with_the_last_crawler(start):
    code = """
        import asyncio, signal, ucap
        is_default = lambda: print(signal.getsignal(signal.SIGTERM) is signal.SIG_DFL)
        new = lambda: ucap.Crawler(portal_url, fleet_token, spool_dir="spool")
        async def main():
            async with new():
                with new():
                    pass
                is_default()
            is_default()
        asyncio.run(main())
    """
    with start(code) as process:
        assert output(process).split() == ["False", "True"]


def test_a_loop_runs_on_while_its_crawler_waits_for_the_portal(new_crawler, fleet):
    turned = threading.Event()

    async def main():
        loop = asyncio.get_running_loop()

        def wait_for_the_loop():
            turned.clear()
            loop.call_soon_threadsafe(turned.set)
            seen.append(turned.wait(60))

        fleet.poll_after, fleet.before_sync, fleet.before_release = 60, wait_for_the_loop, wait_for_the_loop
        async with new_crawler():
            pass

    seen = []
    asyncio.run(main())
    assert seen == [True, True]


def test_forked_workers_take_their_own_leases_and_leave_nothing_behind(start, fleet, site):
    code = """
        import asyncio, multiprocessing, time, ucap, ucap.httpx, ucap.requests
        def ends():
            asyncio.run(ucap.httpx.AsyncClient(crawler).get(url))
        def is_terminated():
            ucap.requests.Session(crawler).get(url)
            fetched.set()
            time.sleep(60)
        fork = multiprocessing.get_context("fork")
        with ucap.Crawler(portal_url, fleet_token, spool_dir="spool") as crawler:
            fetched, workers = fork.Event(), [fork.Process(target=work) for work in (ends, is_terminated)]
            for worker in workers:
                worker.start()
            fetched.wait()
            workers[1].terminate()
            print(*[worker.join() or worker.exitcode for worker in workers], crawler.allows(url))
    """
    with start(code) as process:
        assert output(process).split() == ["0", "-15", "True"]
    assert_left_nothing(fleet, site, instances=3)


SPIDER = f"""
    import scrapy.crawler
    class Spider(scrapy.Spider):
        name = "pages"
        start_urls = [url + "/1", url + "/2"]
        def parse(self, response):
            pass
        def closed(self, reason):
            print(reason, len(self.crawler.engine.scheduler))
    process = scrapy.crawler.AsyncCrawlerProcess({SCRAPY_ON_LOOPBACK} | dict(
        ADDONS={{"ucap.scrapy.Addon": 0}}, LOG_LEVEL="WARNING",
        UCAP_PORTAL_URL=portal_url, UCAP_FLEET_TOKEN=fleet_token, UCAP_SPOOL_DIR="spool",
    ))
    process.crawl(Spider)
    process.start()
"""


def test_scrapy_shuts_down_its_own_way_and_gets_back_the_request_that_waited(start, fleet, site):
    fleet.promise(host_delay_seconds=200)
    with start(SPIDER) as process:
        eventually(lambda: site.log, timeout=60)
        fleet.wait_for_syncs(10)
        process.terminate()
        assert output(process).split() == ["shutdown", "1"]
    assert_left_nothing(fleet, site)


def test_scrapy_stops_if_the_token_is_refused(start, fleet, site):
    fleet.before_sync = lambda: problem(401, "invalid_token")
    with start(SPIDER) as process:
        assert output(process).split()[0] == "ucap_failed"
    assert not site.log
