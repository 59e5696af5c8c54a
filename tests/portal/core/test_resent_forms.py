"""A form that is sent again, by a reload, after Back or from another tab, acts once."""

from functools import partial

import pytest
from django.conf import settings

from apps.cases.models import Case
from apps.core.api import idempotency
from apps.core.models import AuditEntry
from apps.crawlers.models import FleetToken
from apps.tenants.models import SiteToken
from apps.webhooks.models import Webhook
from tests.portal import world
from tests.portal.accounts import steps as accounts
from tests.portal.visitors import Visitor, member_of, staff_member

HOOK = "https://hooks.example/in"
COMPLAINT = {
    "origin": "example.org",
    "type": "other",
    "report_message": "Too fast.",
    "complainant": "a@example.org",
}


def secret_on(page):
    return page.all(".copyable code")[0]


def count_writes():
    return AuditEntry.objects.exclude(event__in=["page.read", "api.call"]).count()


@pytest.fixture
def me(owner, dns):
    dns.publish("hooks.example", "A", "127.0.0.1")
    return member_of(owner)


def new_webhook(me):
    form = me.get("settings/webhooks/new")
    return lambda: form.press("Add", url=HOOK)


def replaced_webhook_secret(me):
    new_webhook(me)()
    form = me.get(f"settings/webhooks/{Webhook.objects.get().uuid}/secret")
    return lambda: form.press("Replace")


def new_site_token(me):
    form = me.get("settings/tokens/new")
    return lambda: form.press("Make the token", name="Script")


def rotated_site_token(me):
    new_site_token(me)()
    form = me.get(f"settings/tokens/{SiteToken.objects.get(name='Script').uuid}")
    return lambda: form.press("Rotate")


def fleet_token(me):
    world.add_fleet("search")
    form = staff_member("administrator").get("crawlers/classes/search/token")
    return lambda: form.press("Issue")


def staff_token(me):
    admin = staff_member("administrator")
    form = admin.get(f"people/{admin.user.uuid}/tokens/new")
    return lambda: form.press("Make the token")


@pytest.mark.parametrize(
    "prepare",
    [new_webhook, replaced_webhook_secret, new_site_token, rotated_site_token, fleet_token, staff_token],
)
def test_reloading_a_secret_never_makes_another(prepare, me, clock):
    send = prepare(me)
    secret, writes = secret_on(send()), count_writes()
    assert secret_on(send()) == secret
    # The second wait outlasts the second factor.
    for wait in ({"seconds": 11}, {"hours": 1}):
        clock.advance(**wait)
        idempotency.delete_expired_keys()
        reloaded = send()
        assert (reloaded.status, reloaded.all("h1")) == (409, ["This is already done"])
        assert secret not in reloaded.response.text
    assert count_writes() == writes


@pytest.mark.parametrize("replacing", [False, True], ids=["first", "replaced"])
def test_recovery_codes_still_work_after_a_reload(replacing, clock, mailbox):
    ada = accounts.sign_up(mailbox)
    if replacing:
        accounts.add_second_factor(ada)
        send = partial(ada.get("/account/second-factor/recovery-codes").press, "Get new codes")
    else:
        form = ada.get("/account/second-factor")
        send = partial(form.press, "Turn on", code=accounts.App(form).code())
    codes = secret_on(send())
    assert secret_on(send()) == codes
    clock.advance(seconds=11)
    assert send().follow("start again").path == "/account/second-factor/recovery-codes"
    assert accounts.sign_in().press("Continue", code=codes.split()[0]).path == "/account"


def test_a_page_older_than_the_record_of_it_asks_first(me, clock):
    send = new_webhook(me)
    send()
    clock.advance(hours=24, minutes=1)
    idempotency.delete_expired_keys()
    me.http.cookies.set(settings.SESSION_COOKIE_NAME, Visitor(me.user).session_key, me.http.base_url.host)
    asked = send()
    assert "too old" in asked.errors[0]
    assert Webhook.objects.count() == 1
    asked.press("Add")
    assert Webhook.objects.count() == 2


def test_a_fresh_page_with_only_a_button_acts_again(fleet):
    admin = staff_member("administrator")
    for _ in range(2):
        admin.get("crawlers/classes/search/token").press("Issue")
    assert FleetToken.objects.count() == 3


def test_a_complaint_sent_again_after_back_is_filed_only_if_confirmed():
    visitor = Visitor()
    first = visitor.get("/complaint").press("Send", **COMPLAINT)
    asked = visitor.get("/complaint").press("Send", **COMPLAINT)
    assert (asked.status, Case.objects.count()) == (409, 1)
    assert asked.follow("See the result").path == first.path
    assert asked.press("Send").path == asked.press("Send").path != first.path
    assert Case.objects.count() == 2


def test_one_stranger_learns_nothing_of_anothers_complaint():
    sent = [Visitor().get("/complaint").press("Send", **COMPLAINT) for _ in range(2)]
    assert [page.status for page in sent] == [200, 200]
    assert sent[0].path != sent[1].path


def test_a_reply_sent_from_four_tabs_at_once_is_filed_once(me, owner, fleet):
    owner.report(fleet.crawl("https://example.org/"))
    case = Case.objects.get()
    tabs = [me.get(f"cases/{case.uuid}") for _ in range(4)]
    answers = world.run_concurrently(
        4, lambda index: tabs[index].press("Send message", message="Any news?").status
    )
    assert sorted(answers) == [200, 409, 409, 409]
    assert me.get(f"cases/{case.uuid}").press("Send message", message="Any news yet?").status == 200
    assert case.history.filter(message="Any news?").count() == 1


def test_staffs_reply_is_not_sent_again_after_back_though_its_status_has_gone(owner, fleet):
    owner.report(fleet.crawl("https://example.org/"))
    lead, case = staff_member(), Case.objects.get()
    lead.get(f"cases/{case.uuid}").press("Send to the reporter", message="Fixed.", status="resolved")
    again = lead.get(f"cases/{case.uuid}").press("Send to the reporter", message="Fixed.")
    assert "You already sent this" in again.errors[0]
    assert case.history.filter(message="Fixed.").count() == 1


def test_a_removal_that_is_sent_again_says_so_instead_of_not_found(me):
    new_webhook(me)()
    form = me.get(f"settings/webhooks/{Webhook.objects.get().uuid}/remove")
    first, second = form.press("Remove"), form.press("Remove")
    assert (second.status, second.path) == (200, first.path)
    assert "not done a second time" in second.text


def test_a_reload_after_the_session_ended_does_not_come_back_as_unsent(me):
    send = new_webhook(me)
    send()
    me.http.cookies.delete(settings.SESSION_COOKIE_NAME)
    me.user.set_password(accounts.PASSWORD)
    me.user.save()
    back = send().press("Sign in", email=me.user.email, password=accounts.PASSWORD)
    assert "not done a second time" in back.text
    assert HOOK not in back.response.text
