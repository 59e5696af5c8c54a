"""Log lines, and the page that they are checked on."""

from tests.portal.world import ago

OUR_NAME = "SearchBot/1.0 (+https://verify.bots.example.net/bot)"
BROWSER = "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0"
ADDRESS = "192.0.2.40"
OURS, WEAK, DIFFERENT = "Exact match", "Matches SearchBot", "Details differ"
UNKNOWN, UNCHECKED = "No match", "Not checked"


def line(target, at=None, uuid=None, *, method="GET", address=ADDRESS, agent=OUR_NAME, host=None):
    when = f"{at or ago(hours=1):%d/%b/%Y:%H:%M:%S} +0000"
    rest = (f' "{uuid}"' if uuid else "") + (f" host={host}" if host else "")
    return f'{address} - - [{when}] "{method} {target} HTTP/1.1" 200 512 "-" "{agent}"{rest}'


def crawled(fleet, target, at=None, origin="https://example.org"):
    """The id of a request that was really made."""
    return fleet.crawl(origin + target, at or ago(hours=1), source_ip=ADDRESS, status=200)


def paste(visitor, *lines, **fields):
    return visitor.get("log-checks").press("Check", text="\r\n".join(lines), **fields)


def upload(visitor, content, name="access.log", **fields):
    return visitor.get("log-checks").press("Check", files={"file": (name, content)}, **fields)


def results(page):
    return page.all("form tbody .tag")


def rows(page):
    return page.all("form tbody tr")
