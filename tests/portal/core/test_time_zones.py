"""Pages show and take times in the reader's zone, and name it."""

from datetime import UTC, datetime

import pytest
from django.urls import reverse

from apps.cases.models import Case
from apps.core.mail import outbox
from apps.core.pages.time_zones import override_reader_zone
from tests.portal import world
from tests.portal.accounts.steps import EMAIL, PASSWORD, sign_up
from tests.portal.visitors import Visitor, member_of, staff_member


def in_zone(visitor, zone):
    visitor.http.cookies.set("time_zone", zone, visitor.http.base_url.host)
    return visitor


def report(form, **period):
    return form.press("Send report", type="other", origin="example.org", **period)


@pytest.mark.parametrize(
    ("zone", "shown"),
    [
        ("Asia/Tokyo", "3 Dec 2026, 05:30 JST"),
        ("America/New_York", "2 Dec 2026, 15:30 EST"),
        ("Asia/Calcutta", "3 Dec 2026, 02:00 IST"),
        ("Asia/Kathmandu", "3 Dec 2026, 02:15 UTC+05:45"),
        ("Etc/GMT+3", "2 Dec 2026, 17:30 UTC-03:00"),
        ("", "2 Dec 2026, 20:30 UTC"),
        ("undefined", "2 Dec 2026, 20:30 UTC"),
        ("Asia", "2 Dec 2026, 20:30 UTC"),
    ],
)
def test_a_time_is_shown_in_the_readers_zone_and_can_be_pasted_back(owner, zone, shown):
    page = report(in_zone(member_of(owner), zone).get("cases/new"), since=shown)
    assert Case.objects.get().since == datetime(2026, 12, 2, 20, 30, tzinfo=UTC)
    assert f"From {shown}" in page.text


def test_a_typed_time_is_in_the_zone_that_its_label_named(owner):
    member = in_zone(member_of(owner), "Europe/Paris")
    form = member.get("cases/new")
    assert "When it began (Paris time)" in form.text
    in_zone(member, "Asia/Tokyo")
    # The clocks went back that night, so the day had 25 hours.
    report(form, since="2026-10-25", until="2026-10-25")
    assert Case.objects.values_list("since", "until").get() == (
        datetime(2026, 10, 24, 22, tzinfo=UTC),
        datetime(2026, 10, 25, 22, 59, 59, tzinfo=UTC),
    )


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ("2026-10-25 02:30", "The clocks changed"),
        ("2026-12-02 09:30 IST", "as an offset"),
        ("2026-12-02 09:30 UTC+99:00", "as an offset"),
    ],
)
def test_a_time_that_could_mean_several_is_refused(owner, typed, error):
    page = report(in_zone(member_of(owner), "Europe/Paris").get("cases/new"), since=typed)
    assert error in page.errors[0]
    assert "When it began (Paris time)" in page.text


def test_a_prefilled_time_is_sent_back_unchanged(owner):
    form = in_zone(member_of(owner), "Asia/Tokyo").get("cases/new?since=2026-12-02+20:30")
    assert form.tree.get_element_by_id("id_since").value == "2026-12-03 05:30:00"
    report(form)
    assert Case.objects.get().since == datetime(2026, 12, 2, 20, 30, tzinfo=UTC)


def test_a_search_keeps_its_zone_and_a_link_without_one_is_in_utc(owner, fleet):
    at = world.ago(days=3).replace(hour=3, minute=30)
    fleet.crawl("https://example.org/a", at)
    member, day = in_zone(member_of(owner), "Asia/Tokyo"), f"{at:%Y-%m-%d}"
    found = member.get("traffic/requests").press("Search", since=f"{day} 12:00", until=f"{day} 13:00")
    assert "12:30" in found.all("tbody tr")[0]

    bookmark = in_zone(member, "America/Lima").get(found.path)
    assert "From (Tokyo time)" in bookmark.text
    assert bookmark.all("tbody tr")
    linked = member.get(f"traffic/requests?since={day}+03:00&until={day}+04:00")
    assert "From (UTC)" in linked.text
    assert linked.press("Search").all("tbody tr")


def test_the_staff_console_stays_in_utc(owner):
    case = owner.report(origin=owner.origin, since="2026-12-02T20:30Z")[-36:]
    text = in_zone(staff_member(), "Asia/Tokyo").get(f"cases/{case}").text
    assert "20:30" in text
    assert "JST" not in text


def test_mail_is_in_the_zone_of_its_recipients_last_sign_in(owner, mailbox):
    sign_up(mailbox)
    form = in_zone(Visitor(), "Asia/Tokyo").get(reverse("account_login"))
    form.press("Sign in", email=EMAIL, password=PASSWORD)
    claim = {"lapses_at": datetime(2026, 12, 2, 20, 30, tzinfo=UTC), "uuid": owner.claim_uuid}
    context = {"claim": claim, "site": "a.example", "organisation": world.claim_of(owner).get().tenant}
    with override_reader_zone("America/Lima"):
        for address in (EMAIL, "nobody@a.example"):
            outbox.send(address, "claim_failing", **context)
    assert "3 Dec 2026, 05:30 JST" in mailbox.wait_for(EMAIL, "cannot check").get_content()
    assert "2 Dec 2026, 20:30 UTC" in mailbox.wait_for("nobody@a.example", "cannot check").get_content()
