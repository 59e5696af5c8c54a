from apps.accounts.actions import add_staff
from apps.accounts.authentication import StaffCaller
from apps.core.audit import SYSTEM
from apps.exclusions.actions import block_scope
from ucap.scopes import Scope

BLOCK = "/staff/api/blocks/{block_uuid}"
ROUTES = {
    "POST /ucap/v1/exclusions/{exclusion_uuid}/extend": ("site", "exclusions:write", 404),
    "POST /ucap/v1/robots-refreshes": ("site", "exclusions:write", 403),
    "POST /ucap/v1/exclusions/{exclusion_uuid}/replace": ("site", "exclusions:write", 404),
    "GET /staff/api/blocks": ("auditor",),
    "POST /staff/api/blocks": ("triager",),
    f"GET {BLOCK}": ("auditor",),
    f"POST {BLOCK}/lift": ("triager",),
}


def prepare(request, ids, bodies):
    lead = StaffCaller(add_staff(SYSTEM, "lead@bots.example.net", "lead"), None)
    scope = Scope.parse("origin", "https://blocked.example")
    ids["block_uuid"] = block_scope(lead, scope, crawler_class="all", reason="A bad deploy.").uuid
    bodies["blocks"] = {"origin": "https://more.example", "scope": {"type": "origin"}, "reason": "Also."}
    bodies["robots-refreshes"] = {"origin": "https://example.org"}
    bodies["lift"] = {"reason": "Mended."}
    bodies["replace"] = {"action": "limit", "requests_per_minute": 6}
    bodies["extend"] = {"duration": "indefinite"}
