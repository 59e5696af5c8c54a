"""Follows every link that a visitor is offered."""

import re
from collections import Counter, deque
from urllib.parse import parse_qs, urldefrag, urljoin, urlsplit

from apps.accounts.models import User
from apps.tenants.models import Tenant
from tests.portal.routing import all_routes
from tests.portal.visitors import Visitor


def route_of(url):
    path = urlsplit(url).path
    matching = (route for route, _ in all_routes() if re.fullmatch(re.sub(r"{\w+}", "[^/]+", route), path))
    return min(matching, key=lambda route: route.count("{"), default=path)


def tour(visitor, *starts, each=1, within="/"):
    """At most `each` pages of one route and set of query names."""
    waiting = deque((urljoin(visitor.home, start), "the start") for start in starts)
    tried, kinds = set(), Counter()
    while waiting:
        url, source = waiting.popleft()
        if url in tried:
            continue
        tried.add(url)
        kind = (route_of(url), *sorted(parse_qs(urlsplit(url).query)))
        kinds[kind] += 1
        if kinds[kind] > each:
            continue
        page = visitor.get(url)
        assert page.status == 200, f"{url}, linked from {source}, gave {page.status}"
        yield page
        links = (
            urldefrag(urljoin(page.path, link.get("href"))).url for link in page.tree.cssselect("a[href]")
        )
        waiting += [(link, page.path) for link in links if link.startswith(within)]


def sample_people(welcome):
    owner, staff = (User.objects.get(email=email) for email in (welcome.site_administrator, welcome.staff))
    return Visitor(owner, f"/o/{Tenant.objects.get(membership__user=owner).uuid}/"), Visitor(staff, "/staff/")
