"""Every route against every kind of caller. A route that is missing from the table fails the suite."""

import ast
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest

from apps.accounts.actions import get_or_create_user
from apps.core.api.base import Endpoint
from apps.core.models import AuditEntry
from apps.records.models import Shipment
from apps.tenants.models import Membership, SiteToken
from tests.portal import world
from tests.portal.routing import all_routes, without_view_permissions
from tests.portal.snapshot import Snapshot
from tests.support.clients import ALL_PERMISSIONS, Applicant, Client, ok

SITE = "/ucap/v1"
# Who may call; for site tokens, also the permission needed and what another tenant gets.
ROUTES = {
    "GET /openapi.json": ("anyone",),
    "GET /.well-known/ucap": ("anyone",),
    "GET /.well-known/http-message-signatures-directory": ("anyone",),
    f"POST {SITE}/authorizations": ("site or stranger", "origins:write", None),
    f"GET {SITE}/authorizations/{{authorization_uuid}}": ("applicant",),
    f"POST {SITE}/authorizations/{{authorization_uuid}}/verify": ("applicant",),
    f"POST {SITE}/authorizations/{{authorization_uuid}}/token": ("applicant",),
    f"POST {SITE}/authorizations/{{authorization_uuid}}/confirm": ("applicant",),
    f"GET {SITE}/origins": ("site", None, None),
    f"GET {SITE}/origins/{{origin_uuid}}": ("site", None, 404),
    f"DELETE {SITE}/origins/{{origin_uuid}}": ("site", "origins:write", 404),
    f"POST {SITE}/origins/{{origin_uuid}}/verify": ("site", "any:write", 404),
    f"GET {SITE}/origins/{{origin_uuid}}/history-requests": ("site", "requests:read", 404),
    f"POST {SITE}/origins/{{origin_uuid}}/history-requests": ("site", "reports:write", 404),
    f"GET {SITE}/disputes/{{dispute_uuid}}": ("site", None, 404),
    f"POST {SITE}/disputes/{{dispute_uuid}}/verify": ("site", "any:write", 404),
    f"POST {SITE}/disputes/{{dispute_uuid}}/hand-over": ("site", "origins:write", 404),
    f"GET {SITE}/members": ("site", "tokens:write", None),
    f"DELETE {SITE}/members/{{member_uuid}}": ("site", "tokens:write", 404),
    f"GET {SITE}/tokens": ("site", "tokens:write", None),
    f"POST {SITE}/tokens": ("site", "tokens:write", 403),
    f"POST {SITE}/redaction-requests": ("site", "reports:write", 404),
    f"GET {SITE}/redaction-requests/{{redaction_request_uuid}}": ("site", "reports:read", 404),
    f"GET {SITE}/tokens/{{token_uuid}}": ("site", None, 404),
    f"DELETE {SITE}/tokens/{{token_uuid}}": ("site", None, 404),
    f"POST {SITE}/tokens/{{token_uuid}}/rotate": ("site", None, 404),
    f"GET {SITE}/requests": ("site", "requests:read", None),
    f"GET {SITE}/requests/{{request_uuid}}": ("site", "requests:read", 404),
    f"POST {SITE}/requests/verify": ("site", "requests:read", None),
    f"GET {SITE}/abuse-reports": ("site", "reports:read", None),
    f"POST {SITE}/abuse-reports": ("site", "reports:write", 404),
    f"GET {SITE}/abuse-reports/{{report_uuid}}": ("site", "reports:read", 404),
    f"GET {SITE}/abuse-reports/{{report_uuid}}/history": ("site", "reports:read", 404),
    f"POST {SITE}/abuse-reports/{{report_uuid}}/messages": ("site", "reports:write", 404),
    f"GET {SITE}/exclusions": ("site", "exclusions:read", None),
    f"POST {SITE}/exclusions": ("site", "exclusions:write", 403),
    f"GET {SITE}/exclusions/{{exclusion_uuid}}": ("site", "exclusions:read", 404),
    f"DELETE {SITE}/exclusions/{{exclusion_uuid}}": ("site", "exclusions:write", 404),
    "POST /fleet/v1/records": ("fleet",),
    "POST /fleet/v1/sync": ("fleet",),
    "POST /fleet/v1/turns": ("fleet",),
    "DELETE /fleet/v1/instances/{instance_uuid}": ("fleet",),
    "GET /staff/api/cases": ("auditor",),
    "GET /staff/api/cases/{report_uuid}": ("auditor",),
    "POST /staff/api/cases/{report_uuid}/status": ("triager",),
    "POST /staff/api/cases/{report_uuid}/notes": ("triager",),
    "GET /staff/api/disputes": ("auditor",),
    "POST /staff/api/disputes/{dispute_uuid}/decision": ("lead",),
    "GET /staff/api/history-requests": ("auditor",),
    "POST /staff/api/history-requests/{history_request_uuid}/decision": ("lead",),
    "GET /staff/api/tenants": ("auditor",),
    "POST /staff/api/tenants/{tenant_uuid}/quota": ("lead",),
    "GET /staff/api/redaction-requests": ("auditor",),
    "POST /staff/api/redaction-requests/{redaction_request_uuid}/decision": ("lead",),
    "POST /staff/api/redactions": ("lead",),
    "GET /staff/api/reused-ids": ("auditor",),
}
# An area's own `routes.py` adds its ROUTES, and a `prepare(request, ids, bodies)` that sets their scene.
AREAS = [
    import_module(f"tests.portal.{file.parent.name}.routes")
    for file in Path(__file__).parent.glob("*/routes.py")
]
for area in AREAS:
    ROUTES |= area.ROUTES
ROLES = ["auditor", "triager", "lead", "administrator"]
READS = ["requests:read", "reports:read", "exclusions:read"]
GRANTED_BY = {
    "reports:read": ["reports:read", "reports:write"],
    "exclusions:read": ["exclusions:read", "exclusions:write"],
    "any:write": [name for name in ALL_PERMISSIONS if name.endswith(":write")],
}


def served_routes():
    for path, view in all_routes():
        if view and issubclass(view, Endpoint):
            yield from (f"{method} {path}" for method in view().allowed_methods)
        else:
            assert not path.startswith((SITE, "/fleet/", "/staff/api/"))


def test_the_table_has_every_route():
    assert set(served_routes()) == set(ROUTES)


def test_the_openapi_description_has_every_api_route():
    paths = world.http_client().get("/openapi.json").json()["paths"]
    described = {f"{method.upper()} {path}" for path, operations in paths.items() for method in operations}
    assert set(ROUTES) - described == {"GET /openapi.json"}


def test_the_openapi_description_names_each_site_routes_permission():
    paths = world.http_client().get("/openapi.json").json()["paths"]
    for route, (who, *rule) in ROUTES.items():
        if who == "site" and rule[0]:
            method, path = route.split()
            needed = "any `:write`" if rule[0] == "any:write" else f"`{rule[0]}`"
            assert f"Needs {needed}" in paths[path][method.lower()]["description"], route


def test_every_write_needs_a_write_permission():
    writes = {route: rule for route, (who, *rule) in ROUTES.items() if who == "site" and "GET" not in route}
    assert {route for route, rule in writes.items() if not str(rule[0]).endswith(":write")} == {
        f"POST {SITE}/requests/verify",
        f"POST {SITE}/tokens/{{token_uuid}}/rotate",
        f"DELETE {SITE}/tokens/{{token_uuid}}",
    }


def test_views_leave_queries_to_access_and_actions():
    apps = Path(__file__).parents[2] / "apps"
    views = [
        file
        for name in ("api.py", "api/**/*.py", "views.py", "views/**/*.py")
        for file in apps.glob(f"*/{name}")
        if not file.is_relative_to(apps / "core")
    ]
    assert len(views) > 8
    for file in views:
        nodes = ast.walk(ast.parse(file.read_text()))
        assert not any(isinstance(node, ast.Attribute) and node.attr == "objects" for node in nodes), file


@pytest.fixture(scope="module")
def saved():
    """Holds the scene once the first test has built it."""
    return SimpleNamespace(scene=None)


@pytest.fixture
def scene(request, saved, clock, dns):
    """One object of every kind that a route names. Building it is slow, so later tests restore it."""
    if saved.scene:
        saved.database.restore()
        dns.records.update(saved.dns_records)
        clock.now = saved.now
    else:
        scene = request.getfixturevalue("new_scene")
        saved.database, saved.dns_records, saved.now = Snapshot(), dict(dns.records), clock.now
        saved.scene = scene
    return saved.scene


@pytest.fixture
def new_scene(request, clock, owner, outsider, fleet, stranger, dns, mailbox):
    applicant = Applicant(stranger, "https://new.example")
    applicant.publish(dns)
    applicant.verify()
    challenger = Applicant(stranger, owner.origin)
    challenger.publish(dns)
    challenger.verify()
    tenant = world.claim_of(owner).get().tenant
    member = Membership.objects.create(
        tenant=tenant, user=get_or_create_user("dev@example.org"), role="member"
    )
    request = fleet.crawl("https://example.org/")
    history = {"since": "2020-01-01T00:00:00Z", "reason": "Ours since then."}
    redaction = {"request_uuid": request, "reason": "It names a person."}
    ids = {
        "authorization_uuid": applicant.uuid,
        "origin_uuid": owner.claim_uuid,
        "tenant_uuid": tenant.uuid,
        "dispute_uuid": owner.claim()["disputes"][0]["dispute_uuid"],
        "member_uuid": member.uuid,
        **ok(owner.post("/redaction-requests", redaction), 201),
        **ok(outsider.post(f"/origins/{outsider.claim_uuid}/history-requests", history), 201),
        "token_uuid": owner.token_uuid,
        "request_uuid": request,
        "report_uuid": owner.report(request)[-36:],
        "exclusion_uuid": owner.exclude("/a")[-36:],
        "instance_uuid": fleet.instance().uuid,
    }
    bodies = {
        "authorizations": {"origin": "https://more.example", "contact_email": "a@more.example"},
        "requests/verify": {"requests": [{"request_uuid": request}]},
        "abuse-reports": {"request_uuids": [request], "type": "other"},
        "confirm": {"code": applicant.code(mailbox)},
        "history-requests": history,
        "redaction-requests": redaction,
        "redactions": {"request_uuid": request},
        "tokens": {"origins": [owner.origin]},
        "{dispute_uuid}/decision": {"winner": "holder", "message": "Checked."},
        "decision": {"grant": True, "message": "Checked."},
        "quota": {"factor": 2},
        "messages": {"message": "More."},
        "exclusions": {"origin": owner.origin, "scope": {"type": "origin"}},
        "sync": {"instance": str(uuid4())},
        "turns": {"instance": str(uuid4())},
        "status": {"status": "triaging"},
        "notes": {"text": "A note."},
    }
    for area in AREAS:
        area.prepare(request, ids, bodies)
    staff = {role: world.add_staff(f"{role}@bots.example.net", role).token for role in ROLES}
    return SimpleNamespace(
        ids=ids, bodies=bodies, applicant=applicant, owner=owner, outsider=outsider, fleet=fleet, staff=staff
    )


@pytest.mark.requirement("API-2", "API-3", "API-4", "EXC-8")
@pytest.mark.parametrize("route", ROUTES)
def test_route(route, scene, stranger):
    owner, staff, bodies = scene.owner, scene.staff, scene.bodies
    who, *rule = ROUTES[route]
    method, path = route.format(**scene.ids).split()

    *_, parent, last = route.split("/")
    body = bodies.get(f"{parent}/{last}", bodies.get(last)) if method == "POST" else None

    def call(token, body=body):
        return Client(stranger.http, token, "").request(method, path, body)

    def refusals(token):
        """As served, and with only the actions and `access` to refuse it."""
        with without_view_permissions():
            unguarded = call(token)
        return [call(token).status_code, unguarded.status_code]

    if who == "anyone":
        assert call(None).status_code == 200
        return
    tokens = {
        "site": owner.token,
        "applicant": scene.applicant.token,
        "fleet": scene.fleet.token,
        "staff": staff["lead"],
    }
    kind = "staff" if who in ROLES else who.split()[0]
    rightful = tokens.pop(kind)
    for token in ["ucap_site_unknown", *tokens.values()]:
        assert call(token).status_code == 401
    assert call(None).status_code == (201 if "stranger" in who else 401)

    if kind == "site":
        permission, foreign_status = rule
        theirs = call(scene.outsider.token)
        if foreign_status:
            assert theirs.status_code == foreign_status
        else:
            assert theirs.is_success
            assert "example.org" not in theirs.text
        token = SiteToken.objects.filter(pk=owner.token_uuid)
        if permission:
            enough = GRANTED_BY.get(permission, [permission])
            token.update(permissions=[other for other in ALL_PERMISSIONS + READS if other not in enough])
            assert refusals(rightful) == [403, 403]
        token.update(permissions=enough[:1] if permission else [])
    elif kind == "applicant":
        assert call(Applicant(stranger, "https://new.example").token).status_code == 404
    elif kind == "staff":
        for role in ROLES[: ROLES.index(who)]:
            assert refusals(staff[role]) == [403, 403]
        rightful = staff[who]

    if method != "GET" and kind != "fleet":
        refused = ok(call(rightful, (body or {}) | {"unheard_of": 1}), 400)
        assert [error["pointer"] for error in refused["errors"]] == ["#/unheard_of"]

    logged = AuditEntry.objects.filter(event="api.call", subject=f"{method} {path}", detail__status__lt=300)
    # A shipped batch waits as a `Shipment` for the entry that it will share.
    Shipment.objects.all().delete()
    before = logged.count()
    response = call(rightful)
    assert response.is_success, response.text
    assert "RateLimit" in response.headers
    assert response.headers["Cache-Control"] == "no-store"
    # Turns are asked for many times a second, and change nothing that lasts.
    assert logged.count() + Shipment.objects.count() == before + (path != "/fleet/v1/turns")
