import re
from urllib.parse import unquote
from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts.actions import add_staff, get_or_create_user, issue_staff_token
from apps.accounts.models import SecondFactor, StaffToken, User
from apps.accounts.roles import StaffPermission, list_staff_with
from apps.core.audit import SYSTEM
from apps.tenants.models import Tenant
from tests.portal import world
from tests.portal.accounts.steps import (
    PASSWORD,
    App,
    add_second_factor,
    audited,
    is_signed_in,
    sign_in,
    sign_up,
    staff_link,
)
from tests.portal.routing import all_routes
from tests.portal.visitors import MARKUP, Visitor, member_of, staff_member
from tests.support.clients import Client, ok, refused

pytestmark = pytest.mark.usefixtures("clock")

OPS = "ops@bots.example.net"


def test_the_link_works_once_by_post_and_leads_through_the_second_factor(clock):
    link = staff_link(OPS)
    assert link.rpartition("=")[2] not in world.dump_database()
    pages = [Visitor().get(link) for _ in range(3)]
    assert not is_signed_in(pages[0].visitor)
    used = world.run_concurrently(3, lambda index: pages[index].press("Sign in"))
    [arrived] = [page for page in used if page.status != 410]
    assert "/staff/" in unquote(arrived.path)
    setup = arrived.visitor.get("/staff/people")
    app = App(setup)
    assert setup.press("Turn on", code=app.code()).follow("continue").path == "/staff/people"
    setup.visitor.get("/account").follow("Choose a password").press("Save", password=PASSWORD)
    assert sign_in(OPS, to="/staff/people").press("Continue", code=app.code(1)).all("h1") == ["People"]
    assert setup.visitor.post("/account/second-factor/remove").status == 409

    again = Visitor().get(world.run_command("staff", "link", OPS).split()[-1]).press("Sign in")
    assert again.all("h1") == ["Enter your code"]
    assert not is_signed_in(again.visitor)
    clock.advance(hours=12, seconds=1)
    assert setup.visitor.get("/staff/people").all("h1") == ["Enter your code"]
    world.run_command("staff", "reset-second-factor", OPS)
    assert not is_signed_in(setup.visitor)


def test_a_link_dies_with_time_a_newer_link_or_the_role(clock):
    replaced, expired = staff_link(OPS), staff_link(OPS)
    assert Visitor().post(replaced).status == 410
    clock.advance(hours=24, seconds=1)
    assert Visitor().post(expired).status == 410
    removed = staff_link(OPS)
    world.run_command("staff", "remove", OPS)
    add_staff(SYSTEM, OPS, "lead")
    assert Visitor().post(removed).status == 410


def test_a_stale_sign_in_without_a_password_cannot_add_a_factor_or_a_password(clock):
    visitor = Visitor().get(staff_link(OPS)).press("Sign in").visitor
    clock.advance(minutes=11)
    for page in (
        visitor.get("/staff/people"),
        visitor.post("/account/second-factor", current_password=""),
        visitor.post("/account/password", password=PASSWORD),
    ):
        assert "have no password" in page.text
    assert not User.objects.get().has_usable_password()


def test_every_staff_and_admin_page_needs_the_role_and_the_second_factor():
    paths = [path for path, _ in all_routes() if re.match("/staff/(?!api/)", path)]
    assert len([path for path in paths if path.startswith("/staff/admin/")]) == 3
    visitors = [
        Visitor(),
        Visitor(get_or_create_user("ada@example.org")),
        staff_member("administrator", second_factor=False),
    ]
    for visitor in visitors:
        visitor.http.follow_redirects = False
    for path in paths:
        url = re.sub(r"{\w+}", str(uuid4()), path)
        answers = [visitor.get(url).response for visitor in visitors]
        seen = [
            answer.headers.get("Location", "").partition("?")[0] or answer.status_code for answer in answers
        ]
        assert seen == ["/account/login/", 403, "/account/second-factor"], path


def test_an_administrator_adds_changes_and_removes_staff(mailbox):
    admin = staff_member("administrator")
    form = admin.get("people").follow("Add a member")
    assert form.press("Add to staff", email=MARKUP, role="lead").errors
    person = form.press("Add to staff", email=OPS.upper(), role="triager").follow(OPS)
    assert "already staff" in form.press("Add to staff", email=OPS, role="auditor").errors[0]
    assert mailbox.wait_for(OPS, "joined the staff")
    theirs = sign_up(mailbox, OPS)
    assert "Lead" in person.follow("Change role").press("Change role", role="lead").text

    def new_token():
        [secret] = person.follow("Make a token").press("Make the token").all(".copyable code")
        assert secret not in world.dump_database()
        return Client(world.http_client(), secret, "/staff/api")

    kept, revoked = new_token(), new_token()
    admin.get(person.path).follow("Revoke").press("Revoke the token")
    refused(revoked.get("/cases"), 401, "unauthenticated")
    ok(kept.get("/cases"))
    person.follow("Remove from staff").press("Remove from staff")
    refused(kept.get("/cases"), 401, "unauthenticated")
    assert not is_signed_in(theirs)
    assert audited("staff.removed")[0].actor == f"staff:{admin.user.uuid}"


def test_the_last_administrator_stays():
    admin = staff_member("administrator")
    own = f"people/{admin.user.uuid}"
    for page in (
        admin.post(f"{own}/remove"),
        admin.post(f"{own}/role", role="lead"),
        admin.post("/account/delete"),
    ):
        assert "must keep one administrator" in page.errors[0]
    both = [admin, staff_member("administrator", email=OPS)]
    world.run_concurrently(
        2, lambda index: both[index].post(f"people/{both[1 - index].user.uuid}/role", role="lead")
    )
    assert list_staff_with(StaffPermission.ADMINISTER).count() == 1


@pytest.mark.parametrize("role", ["auditor", "triager", "lead"])
def test_other_roles_manage_nobody(role):
    visitor, colleague = staff_member(role), add_staff(SYSTEM, OPS, "auditor")
    own, foreign = (issue_staff_token(SYSTEM, user)[0] for user in (visitor.user, colleague))
    assert OPS in visitor.get("people").follow(OPS).text
    steps = ("role", "remove", "tokens/new", f"tokens/{foreign.uuid}/revoke")
    for path in ("people/new", "admin/", *(f"people/{colleague.uuid}/{step}" for step in steps)):
        assert visitor.post(path, email="new@bots.example.net", role="administrator").status == 403
    visitor.post(f"people/{visitor.user.uuid}/tokens/{own.uuid}/revoke")
    assert list(StaffToken.objects.all()) == [foreign]
    outsider = get_or_create_user("ada@example.org")
    assert visitor.get(f"people/{outsider.uuid}").status == (200 if role == "lead" else 404)
    assert visitor.get("people?account=ada@example.org").status == (200 if role == "lead" else 403)


@pytest.mark.parametrize(
    ("helper", "helped", "allowed"),
    [
        ("triager", "auditor", False),
        ("lead", "", True),
        ("lead", "lead", True),
        ("lead", "administrator", False),
        ("administrator", "administrator", True),
    ],
)
def test_who_may_reset_a_lost_second_factor(mailbox, helper, helped, allowed):
    theirs = sign_up(mailbox, OPS)
    add_second_factor(theirs)
    User.objects.update(staff_role=helped)
    visitor = staff_member(helper)
    assert visitor.post(f"people/{visitor.user.uuid}/allow-recovery", reason="It is me").status == 403
    for step in ("allow-recovery", "reset-second-factor"):
        assert visitor.post(f"people/{theirs.user.uuid}/{step}", reason="Rang").status == (
            200 if allowed else 403
        )
    assert SecondFactor.objects.exists() == is_signed_in(theirs) == (not allowed)
    assert [entry.detail for entry in audited("second_factor.removed")] == [{"reason": "Rang"}] * allowed


def test_changes_to_staff_ask_for_the_code_again_and_keep_the_form(mailbox, clock):
    admin = sign_up(mailbox, OPS)
    app = add_second_factor(admin)
    add_staff(SYSTEM, OPS, "administrator")
    clock.advance(minutes=11)
    asked = admin.get("/staff/people/new").press("Add to staff", email="new@bots.example.net", role="lead")
    assert User.objects.count() == 1
    assert "is now staff" in asked.press("Continue", code=app.code()).press("Add to staff").text


def test_the_list_of_staff_has_a_fixed_number_of_queries():
    visitor, counts = staff_member(), []
    for number in range(2):
        with CaptureQueriesContext(connection) as queries:
            visitor.get("people")
        counts.append(len(queries))
        add_staff(SYSTEM, f"{number}@bots.example.net", "triager")
    assert counts[0] == counts[1] > 0


def test_the_admin_changes_a_quota_through_its_action_and_nothing_else(owner, clock):
    Tenant.objects.update(name=MARKUP)
    admin = staff_member("administrator")
    listed = admin.get("people").follow("Rare configuration").follow("Quotas")
    assert "Nothing matches" in listed.press("Search", q=f"no {MARKUP}").text
    form = listed.press("Search", q="EXAMPLE").follow("example.org")
    assert form.press("Save", quota_factor="0").errors
    assert (
        "Saved"
        in admin.post(form.path, quota_factor="7", contact_email="eve@evil.example", _continue="").text
    )
    assert list(Tenant.objects.values_list("quota_factor", "contact_email")) == [(7, owner.email)]
    [entry] = audited("quota.changed")
    assert (entry.actor, entry.detail) == (f"staff:{admin.user.uuid}", {"factor": 7, "was": {"factor": 1}})

    row = form.path.partition("change/")[0]
    for path in (
        "admin/login/",
        "admin/accounts/user/",
        f"{row}delete/",
        f"{row}history/",
    ):
        assert admin.get(path).status == 404
    assert "doesn\u2019t exist" in admin.get(f"{row}../x/change/").text
    for query in (
        "sitetoken__secret_hash__startswith=a",
        "_to_field=name",
        "p=99",
        "o=x.9",
        "q=%00",
        "p=0&e=1",
    ):
        assert admin.get(f"{listed.path}?{query}").status in (200, 400, 404), query
    assert admin.post(form.path, quota_factor="7", _saveasnew="").status in (200, 404)
    assert member_of(owner).post(form.path, quota_factor="9").status == 403
    clock.advance(minutes=11)
    assert "second-factor" in form.press("Save", quota_factor="9").path
    assert Tenant.objects.get().quota_factor == 7
