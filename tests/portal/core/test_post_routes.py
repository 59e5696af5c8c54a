"""Every page that takes a POST acts through `submit_form`, and every form carries what that needs."""

import ast
import inspect
import re
import textwrap
from pathlib import Path

from apps.core.api.base import Endpoint
from apps.core.pages.views import PageView
from tests.portal.routing import all_routes

TEMPLATES = Path(__file__).parents[3] / "templates"

# Signing in or out twice is harmless, and a code or a link works only once by itself.
SIGN_IN_ROUTES = {
    "/account/signup/",
    "/account/login/",
    "/account/login/code/",
    "/account/logout/",
    "/account/password/reset/",
    "/account/password/choose/{uidb36}/{key}/",
    "/account/staff-link",
    "/account/second-factor",
}
SIGN_IN_TEMPLATES = {"base.html", "account/logout.html", "account/staff_link.html"}
# Django's admin. Its one form sets a number, and is an `EditForm`.
ADMIN_ROUTES = {
    "/staff/admin/",
    "/staff/admin/tenants/tenant/",
    "/staff/admin/tenants/tenant/{object_id}/change/",
}
ALLOWED_ANSWERS = {"self.submit_form", "self.preview_form", "self.render_page", "super().post"}


def find_answers(view):
    """Yield the callee of each `return` in the `post` methods of a view and its bases."""
    for method in (vars(base)["post"] for base in view.__mro__ if "post" in vars(base)):
        tree = ast.parse(textwrap.dedent(inspect.getsource(method)))
        for value in (node.value for node in ast.walk(tree) if isinstance(node, ast.Return)):
            for branch in (value.body, value.orelse) if isinstance(value, ast.IfExp) else (value,):
                yield ast.unparse(getattr(branch, "func", branch))


def bypasses_submit(view):
    if view is None:
        return True
    if issubclass(view, Endpoint) or not hasattr(view, "post"):
        return False
    return not (issubclass(view, PageView) and set(find_answers(view)) <= ALLOWED_ANSWERS)


def test_no_post_route_bypasses_submit():
    assert {route for route, view in all_routes() if bypasses_submit(view)} == SIGN_IN_ROUTES | ADMIN_ROUTES


def test_every_posted_form_includes_its_token():
    without = {
        path.relative_to(TEMPLATES).as_posix()
        for path in TEMPLATES.rglob("*.html")
        for form in re.findall(r'(?is)<form[^>]*method="?post.*?</form>', path.read_text())
        if not re.search(r'include "(forms/(post|start|token)|staff/cases/parts/bare_form)\.html"', form)
    }
    assert without == SIGN_IN_TEMPLATES
