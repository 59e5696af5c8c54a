"""The sample's crawlers, what they fetched, and how that looks in a site's log."""

import random
from collections.abc import Iterable
from datetime import datetime, timedelta
from urllib.parse import urlsplit
from uuid import UUID

import msgspec

from apps.core.audit import COMMAND_LINE
from apps.crawlers import actions
from apps.crawlers.models import CrawlerClass
from apps.records.ingest import ingest_batch
from ucap.wire import MAX_BATCH_RECORDS, RecordLine

PROFILES = {
    "search": {
        "purpose": "Builds the index of Example Search.",
        "fetches": "Pages, sitemaps and images that anyone can open. It never signs in or sends a form.",
        "use_of_results": "Titles and short extracts in search results. Nothing is used to train models.",
    },
    "archive": {
        "purpose": "Keeps dated copies of public pages.",
        "fetches": "A site's most linked pages, about once a week.",
        "use_of_results": "The public archive.",
    },
    "preview": {
        "purpose": "Draws the preview when someone shares a link.",
        "fetches": "The one page that was shared.",
        "use_of_results": "A title and a picture, shown to that person.",
    },
}
PAGES = [
    "/",
    "/robots.txt",
    "/sitemap.xml",
    "/plants",
    "/tools",
    "/advice/pruning",
    "/advice/compost",
    "/about",
]
PROBES = ["/admin/config", "/.env", "/wp-login.php", "/backup.zip", "/.git/config", "/server-status"]
STATUSES = {200: 84, 304: 6, 301: 4, 404: 4, 503: 1, 429: 1}

rng = random.Random(9309)  # noqa: S311


def add_crawlers() -> None:
    """Create the sample's crawler classes, or overwrite the profiles of those that exist."""
    for name, profile in PROFILES.items():
        if known := CrawlerClass.objects.filter(name=name).first():
            actions.change_crawler_class(COMMAND_LINE, known, **profile)
        else:
            actions.add_crawler_class(COMMAND_LINE, name, covered=name != "preview", **profile)


def build_record(url: str, at: datetime, job: str, status: int | None = None) -> RecordLine:
    return RecordLine(
        request_uuid=str(UUID(int=rng.getrandbits(128), version=4)),
        method="GET",
        url=url,
        timestamp=at,
        source_ip=f"203.0.113.{rng.randint(10, 17)}",
        status=status or rng.choices(list(STATUSES), list(STATUSES.values()))[0],
        job=job,
    )


def build_routine_records(origin: str, until: datetime, count: int, crawler: str) -> list[RecordLine]:
    """Return `count` records from the day before `until`."""
    paths = [
        rng.choice(PAGES) if rng.random() < 0.6 else f"/plants/{int(rng.paretovariate(0.8))}?view=full"
        for _ in range(count)
    ]
    job = f"{crawler}-{until:%m%d}"
    return [build_record(origin + path, until - timedelta(days=rng.random()), job) for path in paths]


def build_probe_records(origin: str, start: datetime, job: str) -> list[RecordLine]:
    """Return a 404 record for each path in `PROBES`, from the half hour after `start`."""
    moments = (start + timedelta(seconds=rng.uniform(0, 1800)) for _ in PROBES)
    return [build_record(origin + path, at, job, 404) for path, at in zip(PROBES, moments, strict=True)]


def store_records(crawler: str, lines: list[RecordLine]) -> None:
    crawler_class = CrawlerClass.objects.get(name=crawler)
    for start in range(0, len(lines), MAX_BATCH_RECORDS):
        ingest_batch(
            crawler_class, msgspec.json.Encoder().encode_lines(lines[start : start + MAX_BATCH_RECORDS])
        )


def access_log(genuine: list[RecordLine]) -> str:
    """Return an access log of these records, plus a copied id, an invented id and lines with no id."""
    agent = CrawlerClass.objects.get(name="search").effective_user_agent
    lines = sorted(genuine, key=lambda line: line.timestamp)
    last = lines[-1]
    copied = msgspec.structs.replace(last, url="/phpmyadmin", source_ip="192.0.2.66")
    invented = msgspec.structs.replace(
        build_record("/xmlrpc.php", last.timestamp, "", 404), source_ip="192.0.2.66"
    )
    unlabelled = [msgspec.structs.replace(line, request_uuid="-") for line in lines[:3]]
    return _combined([*unlabelled, *lines[3:], copied, invented], agent)


def _combined(lines: Iterable[RecordLine], agent: str) -> str:
    return "".join(
        f"{line.source_ip} - - [{line.timestamp:%d/%b/%Y:%H:%M:%S %z}] "
        f'"GET {urlsplit(line.url)._replace(scheme="", netloc="").geturl()} HTTP/1.1" {line.status} 512 '
        f'"-" "{agent}" "{line.request_uuid}"\n'
        for line in lines
    )
