"""Each real client behind one blocking call, so that one suite drives them all."""

import asyncio
import threading
from functools import cache
from typing import NamedTuple

import aiohttp
import httpx
import requests
import scrapy
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.exceptions import DontCloseSpider, IgnoreRequest
from urllib3 import Retry

import ucap.aiohttp
import ucap.httpx
import ucap.requests
import ucap.scrapy
from ucap import Crawler

# Otherwise Scrapy listens on two ports, and downloads the public suffix list for its cookies.
SCRAPY_ON_LOOPBACK = {
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "COOKIES_ENABLED": False,
}


class Setup(NamedTuple):
    portal_url: str
    token: str
    crawler_options: dict
    tls: object
    ca_file: str
    proxy: str | None = None
    retries: bool = False  # once, after a 500, as the client's users would set that up
    one_connection: bool = False


class Reply(NamedTuple):
    status: int
    request_uuid: str
    usage: dict


@cache
def event_loop():
    """One for the whole run, since a process can have only one Twisted reactor."""
    from twisted.internet import asyncioreactor

    loop = asyncio.new_event_loop()
    asyncioreactor.install(loop)
    from twisted.internet import reactor

    def serve():
        asyncio.set_event_loop(loop)
        reactor.run(installSignalHandlers=False)

    threading.Thread(target=serve, daemon=True).start()
    return loop


def run(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, event_loop()).result(60)


class Blocking:
    def __init__(self, setup):
        self.crawler = Crawler(setup.portal_url, setup.token, **setup.crawler_options).__enter__()
        self.client = self.open(setup)

    def close(self):
        self.crawler.close()
        self.client.close()


class Async:
    def __init__(self, setup):
        run(self.start(setup))

    async def start(self, setup):
        self.crawler = await Crawler(setup.portal_url, setup.token, **setup.crawler_options).__aenter__()
        self.client = self.open(setup)

    def fetch(self, url, method="GET", **options):
        return run(self.request(method, url, **options))

    def close(self):
        run(self.crawler.__aexit__())
        run(self.shut())


def httpx_options(setup, retrying):
    limits = httpx.Limits(max_connections=1 if setup.one_connection else 100)
    inner = retrying(verify=setup.tls) if setup.retries else None
    options = {"verify": setup.tls, "limits": limits, "proxy": setup.proxy, "transport": inner}
    return {**options, "follow_redirects": True, "timeout": 30, "trust_env": False}


class Httpx(Blocking):
    class Retrying(httpx.HTTPTransport):
        def handle_request(self, request):
            if (response := super().handle_request(request)).status_code != 500:
                return response
            response.close()
            return super().handle_request(request)

    def open(self, setup):
        return ucap.httpx.Client(self.crawler, **httpx_options(setup, self.Retrying))

    def fetch(self, url, method="GET", body=None, **options):
        response = self.client.request(method, url, content=body, **options)
        return Reply(response.status_code, response.extensions["request_uuid"], response.extensions["usage"])


class AsyncHttpx(Async):
    class Retrying(httpx.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            if (response := await super().handle_async_request(request)).status_code != 500:
                return response
            await response.aclose()
            return await super().handle_async_request(request)

    def open(self, setup):
        return ucap.httpx.AsyncClient(self.crawler, **httpx_options(setup, self.Retrying))

    async def request(self, method, url, body=None, **options):
        response = await self.client.request(method, url, content=body, **options)
        return Reply(response.status_code, response.extensions["request_uuid"], response.extensions["usage"])

    async def shut(self):
        await self.client.aclose()


class Requests(Blocking):
    def open(self, setup):
        session = ucap.requests.Session(
            self.crawler,
            max_retries=Retry(1, status_forcelist=[500]) if setup.retries else 0,
            pool_maxsize=1 if setup.one_connection else 100,
            pool_block=True,
        )
        session.verify, session.trust_env = setup.ca_file, False
        session.proxies = {"all": setup.proxy} if setup.proxy else {}
        return session

    def fetch(self, url, method="GET", body=None, **options) -> Reply:
        response: requests.Response = self.client.request(method, url, data=body, timeout=30, **options)
        return Reply(response.status_code, response.request_uuid, response.usage)


class Aiohttp(Async):
    @staticmethod
    async def retrying(request, handler):
        if (response := await handler(request)).status != 500:
            return response
        response.close()
        return await handler(request)

    def open(self, setup):
        limit = 1 if setup.one_connection else 100
        return ucap.aiohttp.client_session(
            self.crawler,
            connector=aiohttp.TCPConnector(ssl=setup.tls, limit=limit, resolver=aiohttp.ThreadedResolver()),
            middlewares=[self.retrying] if setup.retries else [],
            proxy=setup.proxy,
        )

    async def request(self, method, url, body=None, **options):
        async with self.client.request(method, url, data=body, **options) as response:
            await response.read()
            return Reply(response.status, response.request_info.headers["Crawler-Request-ID"], response.usage)

    async def shut(self):
        await self.client.close()


class Scrapy(Async):
    async def start(self, setup):
        options = dict(setup.crawler_options)
        settings = {
            **SCRAPY_ON_LOOPBACK,
            "ADDONS": {"ucap.scrapy.Addon": 0},
            "UCAP_PORTAL_URL": setup.portal_url,
            "UCAP_FLEET_TOKEN": setup.token,
            "UCAP_SPOOL_DIR": str(options.pop("spool_dir")),
            "UCAP_OPTIONS": options,
            "RETRY_ENABLED": setup.retries,
            "CONCURRENT_REQUESTS_PER_DOMAIN": 1 if setup.one_connection else 16,
            "DOWNLOAD_HANDLERS_BY_NAME": {"other": "scrapy.core.downloader.handlers.ftp.FTPDownloadHandler"},
        }
        runner, self.proxy, self.idle = AsyncCrawlerRunner(settings), setup.proxy, asyncio.Event()
        self.client = runner.create_crawler(type("Idle", (scrapy.Spider,), {"name": "idle"}))
        self.client.signals.connect(self.stay_open, scrapy.signals.spider_idle)
        self.crawl = runner.crawl(self.client)
        await self.idle.wait()
        self.crawler = self.client.get_addon(ucap.scrapy.Addon).crawler

    def stay_open(self):
        self.idle.set()
        raise DontCloseSpider

    async def request(self, method, url, meta=(), **options):
        request = scrapy.Request(url, method=method, meta={"proxy": self.proxy, **dict(meta)}, **options)
        try:
            response = await self.client.engine.download_async(request)
        except IgnoreRequest as ignored:
            raise ignored.__cause__ from None
        return Reply(response.status, response.meta["ucap_request_uuid"], response.meta["ucap_usage"])

    async def shut(self):
        await self.client.stop_async()
        await self.crawl


CLIENTS = {
    "httpx": Httpx,
    "httpx-async": AsyncHttpx,
    "requests": Requests,
    "aiohttp": Aiohttp,
    "scrapy": Scrapy,
}
