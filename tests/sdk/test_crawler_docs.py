"""Runs each Python example of docs/crawlers as a program, against a loopback site."""

import re

import pytest

from tests.sdk.adapters.clients import SCRAPY_ON_LOOPBACK
from tests.sdk.fleet import USER_AGENT
from tests.sdk.programs import output, program
from tests.support.examples import DOCS, code_blocks

PAGES = {page.name: page.read_text() for page in (DOCS / "crawlers").glob("*.md")}
del PAGES["recipes.md"]  # tests/processes/proxy runs those.
EXAMPLES = dict(re.findall(r"### ([\w ]+)\n\n```python\n(.*?)```", PAGES["README.md"], re.DOTALL))
EXAMPLES["Scrapy"] = code_blocks("crawlers/scrapy.md", "python")[0]
EXAMPLES["user-initiated"] = code_blocks("crawlers/user-initiated.md", "python")[0]
BEFORE = {
    "Scrapy": "import scrapy.crawler\n",
    "aiohttp": "import aiohttp\naiohttp.connector.DefaultResolver = aiohttp.ThreadedResolver\n",
}
AFTER = {
    "Scrapy": f"process = scrapy.crawler.AsyncCrawlerProcess({SCRAPY_ON_LOOPBACK})\n"
    "process.crawl(Pages)\nprocess.start()\n"
}
TARGETS = {"Scrapy": {"/robots.txt", "/", "/logo.svg"}, "Any other client": {"/"}}
HTML = b'<img src="/logo.svg"><a href="/private">excluded</a>'


def test_no_example_is_missed():
    assert len(EXAMPLES) == sum(page.count("```python") for page in PAGES.values()) == 6
    assert EXAMPLES["httpx"] in (DOCS.parent / "README.md").read_text()


@pytest.mark.requirement("SIG-2", "SIG-3")
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, fleet, site, verifier, authority, tmp_path, monkeypatch):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    fleet.promise(obeys_robots_txt=True, host_delay_seconds=0.01, backs_off=True)
    if name == "user-initiated":
        fleet.promise(obeys_robots_txt=True, backs_off=True, user_initiated=True)
    fleet.exclude(site.url, "/private")
    site.respond = lambda request: (
        200,
        {"Content-Type": "text/html"},
        HTML if request.target == "/" else b"",
    )

    code = BEFORE.get(name, "") + EXAMPLES[name] + AFTER.get(name, "")
    with program(code.replace("example.org", f"127.0.0.1:{site.port}"), tmp_path, fleet) as process:
        printed = output(process).splitlines()

    ids = {seen.target: verifier.verify("GET", seen.url, seen.headers).request_uuid for seen in site.log}
    assert ids.keys() == TARGETS.get(name, {"/robots.txt", "/"})
    assert printed[0] == f"200 {ids['/']}"
    assert sorted(record.request_uuid for record in fleet.records) == sorted(ids.values())
    assert {seen.headers["User-Agent"] for seen in site.log} == {USER_AGENT}
    assert len(fleet.releases) == 1
