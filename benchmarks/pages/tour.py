"""Finds something to ask each route: with ids that it accepts, and with each query that a page links to."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import product
from typing import NamedTuple
from urllib.parse import parse_qsl, urljoin, urlsplit

from lxml import html

from benchmarks.pages.originals import Originals
from benchmarks.servers import Connection

_PART = re.compile(r"<(?:(\w+):)?(\w+)>")
# Downloads are as long as the data. The rest begin or end a sign-in.
_LEFT_OUT = re.compile(r"\.csv$|export|^account/(sso|logout|staff-link|password/choose)|\(\?P")
_SLUGS = ["search", "requests"]
_LAST_WEEK = f"{datetime.now(UTC) - timedelta(days=7):%Y-%m-%d}"
_RECORD_SEARCHES = [
    "path_prefix=/nothing",
    "path_prefix=/news/7",
    "path_prefix=/articles",
    "source_ip=192.0.2.200",
    "source_ip=192.0.2.7",
    f"until={_LAST_WEEK}",
]
_SORTS = ["newest", "oldest", "active", "quiet"]
_QUEUE_FILTERS = [
    *(
        "q=requests",
        "q=nothing",
        "origin=example.org",
        "crawler_class=search",
        "type=other",
        "status=resolved",
    ),
    *(
        "age=over_30d",
        "assignee=nobody",
        "assignee=lead@bots.example.net",
        "incident={incident}",
        "turn=staff",
    ),
]
# What is typed, and so is in no link.
_TYPED = {
    "bot": ["address=198.18.0.2"],
    "ucap/v1/requests": _RECORD_SEARCHES,
    "o/<id:organisation>/traffic/requests": _RECORD_SEARCHES,
    "o/<id:organisation>/traffic": ["days=1"],
    "staff/records": [
        "origin=example.org",
        "origin=*.example.org",
        "job={job}",
        "job={job}&origin=example.org",
    ],
    "staff/": [
        f"view={view}&sort={sort}&{search}".rstrip("&")
        for view in ("open", "all")
        # Each order alone, and each filter in the default order and in the one that suits it least.
        for sort, search in (*product(_SORTS, [""]), *product(("", "quiet"), _QUEUE_FILTERS))
    ],
    "staff/api/cases": ["q=requests", "status=resolved", "sort=active", "assignee=nobody"],
    "staff/audit-log": ["event=case.opened", "subject=nothing"],
    "staff/exclusions": ["q=example.org"],
    "staff/ownership/organisations": ["q=site7.org"],
}
# A link that differs from another in one of these is another view. Any other is the same view again.
_VIEWS = {"view", "status", "days", "result", "kind", "show"}


class Visit(NamedTuple):
    connection: Connection
    path: str


class Tour:
    def __init__(self, url: str, made: Originals, facts: dict) -> None:
        self._facts = facts
        self._browsers = {name: Connection(url, Cookie=cookie) for name, cookie in facts["cookies"].items()}
        self._browsers["stranger"] = Connection(url)
        self._clients = {
            name: Connection(url, Authorization=f"Bearer {getattr(made, name).token}")
            for name in ("busy", "wide", "staff")
        }
        self._wide_ids = facts["samples"].pop("wide")
        self._ids = [made.request_uuid, *(uuid for each in facts["samples"].values() for uuid in each)]
        self._fitted: dict[str, str] = {}
        # The routes that answered nobody, with the statuses that they gave.
        self.missed: dict[str, str] = {}

    def visits(self) -> dict[str, Visit]:
        found: dict[str, Visit] = {}
        for route in self._facts["routes"]:
            statuses = {"left out"} if _LEFT_OUT.search(route) else set()
            for who, connection in () if statuses else self._callers(route):
                for path in self._paths(route, who):
                    status, content = connection.ask(path)
                    statuses.add(str(status))
                    if status == 200:
                        self._remember(route, path, who)
                        name = f"{who}: /{_PART.sub('…', route)}"
                        found[name] = Visit(connection, path)
                        for label, query in self._queries(route, path, content).items():
                            if connection.ask(f"{path}?{query}")[0] == 200:
                                found[f"{name}?{label}"] = Visit(connection, f"{path}?{query}")
                        break
                if "200" in statuses and not route.startswith(("o/", "ucap/")):
                    break
            if "200" not in statuses or "500" in statuses:
                self.missed[route] = ", ".join(sorted(statuses))
        for name, path in self._facts["named"].items():
            found[name] = Visit(self._get_connection(name.partition(":")[0], path[1:]), path)
        return found

    def _callers(self, route: str) -> list[tuple[str, Connection]]:
        names = ["stranger", "busy"]
        if route.startswith(("staff/", "admin/")):
            names = ["staff"]
        elif route.startswith(("o/", "ucap/")):
            names = ["busy", "wide"]
        return [(name, self._get_connection(name, route)) for name in names]

    def _get_connection(self, who: str, route: str) -> Connection:
        return (self._clients if route.startswith(("ucap/", "staff/api/")) else self._browsers)[who]

    def _paths(self, route: str, who: str) -> Iterator[str]:
        def choices(kind: str, name: str) -> list[str]:
            if name == "organisation" and route.startswith("o/"):
                return [self._facts["organisations"][who]]
            if kind != "id":
                return _SLUGS
            if who == "wide":
                return self._wide_ids
            return [self._fitted[name], *self._ids] if name in self._fitted else self._ids

        parts = _PART.findall(route)
        options = [choices(*part) for part in parts]
        # Of several ids, the outer ones have been found on the pages above.
        options[:-1] = [each[:1] for each in options[:-1]]
        for values in product(*options):
            yield "/" + _PART.sub("{}", route).format(*values)

    def _remember(self, route: str, path: str, who: str) -> None:
        for pattern, value in zip(route.split("/"), path[1:].split("/"), strict=True):
            if who != "wide" and (part := _PART.fullmatch(pattern)):
                self._fitted[part[2]] = value

    def _queries(self, route: str, path: str, content: bytes) -> dict[str, str]:
        queries = {query: query.format(**self._facts["typed"]) for query in _TYPED.get(route, ())}
        is_page = content.lstrip()[:9].lower() == b"<!doctype"
        for href in html.fromstring(content).xpath("//main//a/@href") if is_page else ():
            link = urlsplit(urljoin(path, href))
            if link.query and link.path == path:
                pairs = parse_qsl(link.query)
                label = "&".join(f"{name}={value}" if name in _VIEWS else name for name, value in pairs)
                queries.setdefault(label, link.query)
        return queries
