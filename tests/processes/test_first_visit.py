"""The commonest visit: an owner sees the crawler in a stock log, and only then proves the site."""

import re
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from tests.portal.chromium import Chromium, inspect, launched
from tests.processes.web_servers import NGINX, configured
from tests.support.waiting import eventually
from ucap import Crawler
from ucap.httpx import Client
from ucap_portal.demo.portal import free_port
from ucap_portal.demo.websites import LoopbackTransport

pytestmark = pytest.mark.full
expect.set_options(timeout=60_000)

SITE, EMAIL = "https://www.first.example", "owner@first.example"
CRAWLER, IMPOSTOR, READER = "192.0.2.40", "203.0.113.9", "198.51.100.7"
# The log's format is nginx's default. Every client is on loopback, so each states its address in a header.
STOCK_LOG = "access_log {}; set_real_ip_from 127.0.0.1;"


class ToNginx(LoopbackTransport):
    def __init__(self, tls, port, address):
        super().__init__(verify=tls)
        self.port, self.address = port, address

    def handle_request(self, request):
        routed = httpx.Request(request.method, request.url.copy_with(port=self.port), headers=request.headers)
        routed.headers["X-Real-IP"] = self.address
        return super().handle_request(routed)


@pytest.fixture
def log(stage, tmp_path):
    """The log of a site that nobody has proved yet."""
    token = stage.portal.command("crawler", "add", "SearchBot", "--host-delay", "0")
    pem = stage.authority.issue_cert(urlsplit(SITE).hostname).private_key_and_cert_chain_pem
    pem.write_to_path(tmp_path / "site.pem")
    port, log = free_port(), tmp_path / "access.log"
    with (
        configured(
            "nginx", NGINX, tmp_path, port, snippet=STOCK_LOG.format(log), answer='return 200 "A page.";'
        ),
        Crawler(stage.portal.url, token, spool_dir=tmp_path / "spool", source_ip=CRAWLER) as crawler,
        Client(crawler, transport=ToNginx(stage.tls, port, CRAWLER)) as real,
        httpx.Client(transport=ToNginx(stage.tls, port, IMPOSTOR), timeout=60) as impostor,
        httpx.Client(transport=ToNginx(stage.tls, port, READER), timeout=60) as reader,
    ):
        real.get(f"{SITE}/")
        name = {"User-Agent": re.search(r'"([^"]+)"$', eventually(log.read_text).splitlines()[0])[1]}
        # Only its address tells this line from the crawler's next one.
        impostor.get(f"{SITE}/prices?session=s3cret", headers=name)
        real.get(f"{SITE}/prices?session=s3cret")
        reader.get(f"{SITE}/my-orders", headers={"User-Agent": "Mozilla/5.0 Firefox/140.0"})
        real.get(f"{SITE}/caf%C3%A9/menu")
        impostor.get(f"{SITE}/wp-login.php", headers=name)
        eventually(lambda: "wp-login" in log.read_text())
    return log


def press(tab, name):
    tab.get_by_role("button", name=name).first.click()


def prove_site(tab, stage):
    tab.goto("/account/signup/")
    tab.fill("[name=email]", EMAIL)
    press(tab, "Create account")
    mailed_link = re.compile(rf"To: {EMAIL}.*?({stage.portal.url}/\S+)", re.DOTALL)
    tab.goto(eventually(lambda: mailed_link.search(stage.portal.log.read_text()), timeout=60)[1])
    tab.fill("[name=password]", "a long enough passphrase")
    press(tab, "Save and sign in")
    tab.fill("[name=origin]", SITE)
    press(tab, "Continue")
    expect(tab.locator(".copyable code").first).to_be_visible()
    _, name, value = tab.locator(".copyable code").all_text_contents()[:3]
    stage.dns.publish(name, "TXT", f'"{value}"')
    press(tab, "Check now")
    expect(tab.get_by_text("We found your record").first).to_be_visible()


def test_a_stock_log_from_before_the_proof_gets_its_verdicts_and_is_reported(stage, log):
    with launched() as browser:
        tab = Chromium(browser, stage.portal.url).tab()
        tab.set_default_timeout(60_000)
        prove_site(tab, stage)
        tab.get_by_role("link", name="Check my log").first.click()
        tab.set_input_files("[name=file]", log)
        press(tab, re.compile("^Check$"))

        expect(tab.locator("#conclusion")).to_contain_text(
            "Of 6 requests, 4 matched what SearchBot sent and 2 did not"
        )
        rows = [
            re.search(r"(Matches SearchBot|No match).*GET (\S+).* from ([\d.]+)", row, re.DOTALL).groups()
            for row in tab.locator("tbody tr").all_inner_texts()
        ]
        assert rows == [
            ("Matches SearchBot", "/robots.txt", CRAWLER),
            ("Matches SearchBot", "/", CRAWLER),
            ("No match", "/prices?session=REDACTED", IMPOSTOR),
            ("Matches SearchBot", "/prices?session=REDACTED", CRAWLER),
            ("Matches SearchBot", "/caf%C3%A9/menu", CRAWLER),
            ("No match", "/wp-login.php", IMPOSTOR),
        ]
        inspect(tab, "first visit result")
        result = tab.url

        tab.locator("#report select").select_option("excessive_rate")
        press(tab, "Send report")
        evidence = tab.locator("details", has_text="Evidence")
        expect(evidence).to_contain_text("/caf%C3%A9/menu")
        expect(evidence).not_to_contain_text(IMPOSTOR)
        inspect(tab, "first visit case")

        tab.goto(result)
        press(tab, "Report impersonation")
        expect(evidence).to_contain_text("/wp-login.php")
        expect(evidence).not_to_contain_text(CRAWLER)

        tab.goto(result)
        expect(tab.locator(".notice.good")).to_contain_text(
            [
                "You reported 4 requests by SearchBot",
                "You reported 2 requests to first.example as an impostor's",
            ]
        )
        expect(tab.get_by_role("button", name=re.compile("report", re.IGNORECASE))).to_have_count(0)
        inspect(tab, "first visit reported")
