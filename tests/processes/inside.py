"""Runs in `ucap-portal shell`, to make callers of every kind."""

import json
from types import SimpleNamespace

from django.conf import settings
from django.urls import URLResolver, get_resolver

from apps.core.http.routes import FLEET_API, SITE_API, STAFF_API
from tests.portal import visitors, world


def describe(claim_uuid):
    owner, staff = (
        visitors.member_of(SimpleNamespace(claim_uuid=claim_uuid)),
        visitors.staff_member("administrator"),
    )
    found = {
        "fleet_token": world.add_fleet("from-inside").token,
        "staff_token": world.add_staff("api@bots.example.net", "administrator").token,
        "organisation": owner.home.split("/")[2],
        "owner_cookie": f"{settings.SESSION_COOKIE_NAME}={owner.session_key}",
        "staff_cookie": f"{settings.SESSION_COOKIE_NAME}={staff.session_key}",
        "csrf_cookie": settings.CSRF_COOKIE_NAME,
        "pages": [
            route
            for route in _routes(get_resolver())
            if not route.startswith((SITE_API, FLEET_API, STAFF_API))
        ],
    }
    print(json.dumps(found))


def _routes(resolver):
    for entry in resolver.url_patterns:
        for rest in _routes(entry) if isinstance(entry, URLResolver) else [""]:
            yield f"{entry.pattern}{rest}"
