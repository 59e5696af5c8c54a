"""Two people open one form, and each saves. Neither undoes the other unawares."""

import pytest

from apps.cases.models import CannedReply
from apps.crawlers.models import CrawlerClass
from apps.incidents.models import Incident
from apps.tenants.models import Tenant
from tests.portal import world
from tests.portal.visitors import MARKUP, member_of, staff_member

CLASS = "crawlers/classes/search"


def value_in(page, name):
    (form,) = (form for form in page.tree.forms if name in form.inputs)
    return " ".join(value.strip() for key, value in form.form_values() if key == name)


def crawler_class(owner):
    world.add_fleet("search")
    return staff_member("administrator"), CLASS, "Save", "purpose", MARKUP, "Mine"


def incident(owner):
    path = f"incidents/{Incident.objects.create(title='Deploy').uuid}/edit"
    return staff_member(), path, "Save", "since", "2027-01-01 09:30:00", "2027-01-01 10:30:00"


def notice(owner):
    path = f"incidents/{Incident.objects.create(title='Deploy').uuid}/notice"
    return staff_member(), path, "the notice", "text", "Theirs", "Mine"


def canned_reply(owner):
    path = f"cases/canned-replies/{CannedReply.objects.create(title='Sorry', text='Sorry.').uuid}"
    return staff_member(), path, "Save", "text", "Theirs", "Mine"


def service_level(owner):
    return (
        staff_member("administrator"),
        "dashboard/service-levels",
        "Save",
        "other-resolution_hours",
        "98",
        "99",
    )


def organisation_name(owner):
    return member_of(owner), "settings/organisation", "Save the name", "name", "Theirs", "Mine"


def contact(owner):
    theirs, me = member_of(owner, "member"), member_of(owner)
    return me, "settings/organisation", "Change the contact", "contact", theirs.user.email, me.user.email


def members_role(owner):
    membership = member_of(owner, "member").user.membership_set.get()
    return (
        member_of(owner),
        f"settings/members/{membership.uuid}",
        "Save the role",
        "role",
        "read_only",
        "owner",
    )


def staff_role(owner):
    path = f"people/{staff_member('triager').user.uuid}/role"
    return staff_member("administrator"), path, "Change role", "role", "auditor", "lead"


def mail_choice(owner):
    return member_of(owner), "settings/notifications", "Save", "topics", "cases", "ownership"


EDITS = [
    crawler_class,
    incident,
    notice,
    canned_reply,
    service_level,
    organisation_name,
    contact,
    members_role,
    staff_role,
    mail_choice,
]


@pytest.mark.parametrize("prepare", EDITS)
def test_the_second_edit_of_a_field_is_shown_the_first_before_it_replaces_it(prepare, owner):
    visitor, path, button, name, theirs, mine = prepare(owner)
    first, second = visitor.get(path), visitor.get(path)
    assert first.press(button, **{name: theirs}).status == 200
    refused = second.press(button, **{name: mine})
    assert refused.status == 409
    assert theirs.replace("_", "-").lower() in refused.errors[0].lower()
    assert (value_in(refused, name), value_in(visitor.get(path), name)) == (mine, theirs)
    assert refused.press(button).status == 200
    assert value_in(visitor.get(path), name) == mine


def test_edits_of_different_fields_at_once_are_all_kept(fleet):
    admin = staff_member("administrator")
    edits = [{"purpose": "Search"}, {"host_delay_seconds": "5"}, {"backs_off": []}, {"platforms": ""}]
    tabs = [admin.get(CLASS) for _ in edits]
    assert (
        world.run_concurrently(4, lambda index: tabs[index].press("Save", **edits[index]).status) == [200] * 4
    )
    saved = CrawlerClass.objects.get()
    assert (saved.purpose, saved.host_delay_seconds, saved.backs_off, saved.platforms) == (
        "Search",
        5,
        False,
        [],
    )


def test_a_change_by_the_command_survives_a_mistake_and_its_correction(fleet):
    form = staff_member("administrator").get(CLASS)
    world.run_command("crawler", "set", "search", "--no-robots-txt", "--fetches", "Pages")
    form.press("Save", host_delay_seconds="soon").press("Save", host_delay_seconds="2")
    saved = CrawlerClass.objects.get()
    assert (saved.obeys_robots_txt, saved.fetches, saved.host_delay_seconds) == (False, "Pages", 2)


def test_the_admins_form_does_not_undo_an_edit_either(owner):
    admin, tenant = staff_member("administrator"), Tenant.objects.get()
    first, second = (admin.get(f"admin/tenants/tenant/{tenant.pk}/change/") for _ in range(2))
    first.press("Save", quota_factor="7")
    refused = second.press("Save", quota_factor="3")
    assert ("“7”" in refused.errors[0], Tenant.objects.get().quota_factor) == (True, 7)
    refused.press("Save")
    assert Tenant.objects.get().quota_factor == 3


def test_saving_an_old_role_unchanged_does_not_give_it_back(owner):
    me, path, button, *_ = members_role(owner)
    old = me.get(path)
    me.get(path).press(button, role="read_only")
    assert old.press(button).status == 409
    assert value_in(me.get(path), "role") == "read_only"
