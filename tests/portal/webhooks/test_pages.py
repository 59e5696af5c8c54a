from apps.tenants.models import Membership
from apps.webhooks.models import Webhook
from tests.portal.visitors import MARKUP, member_of


def add(visitor, url):
    return visitor.get("settings/notifications").follow("Add a webhook").press("Add webhook", url=url)


def test_a_member_adds_tests_and_removes_a_webhook(clock, owner, receiver):
    member = member_of(owner, "member")
    wrong = add(member, MARKUP)
    assert wrong.errors == ["Address: Give a full address that starts with https://."]
    assert wrong.tree.cssselect("#id_url")[0].value == MARKUP

    shown = add(member, f"{receiver.origin}/hook?{MARKUP}")
    [secret] = shown.all(".copyable code")
    page = shown.follow("I have copied it").press("Send a test")
    assert receiver.messages[0].verified(secret)["type"] == "webhook.test"
    assert "Delivered" in page.text
    assert secret not in page.text
    assert len(page.follow("webhook.test").press("Send again").all(".timeline li")) == 2
    assert page.follow("Replace the secret").press("Replace").all(".copyable code") not in ([], [secret])
    assert "You have no webhooks" in page.follow("Remove").press("Remove webhook").text


def test_a_webhook_whose_last_message_failed_is_not_shown_as_active(clock, owner, receiver):
    member, (hook, _) = member_of(owner), receiver.subscribe(owner)
    receiver.reply = lambda path: (500, {}, b"")
    page = member.get(f"settings{hook}").press("Send a test")
    assert (
        page.all("h1 .tag") == member.get("settings/notifications").all("td .tag") == ["Last message failed"]
    )
    receiver.reply = lambda path: (200, {}, b"")
    assert page.press("Send a test").all("h1 .tag") == ["Active"]


def test_who_may_see_and_add_webhooks(clock, owner, outsider, receiver):
    hook, _ = receiver.subscribe(owner)
    delivery = owner.post(f"{hook}/test").json()["delivery_uuid"]
    reader, member, foreigner = member_of(owner, "read_only"), member_of(owner, "member"), member_of(outsider)
    assert "hooks.example" not in reader.get("settings/notifications").text
    for tail in ("", "/secret", "/remove", f"/deliveries/{delivery}"):
        path = f"settings{hook}{tail}"
        assert (reader.get(path).status, reader.post(path).status) == (403, 403)
        assert (member.get(path).status, member.post(path).status) == (404, 404)
        assert (foreigner.get(path).status, foreigner.post(path).status) == (404, 404)

    receiver.subscribe(owner.create_child_token(name=MARKUP))
    assert f"Token “{MARKUP}”" in member_of(owner).get("settings/notifications").text

    careless = member_of(owner, second_factor=False)
    assert "second-factor" in add(careless, receiver.origin).path
    assert "second-factor" in careless.get(f"settings{hook}/secret").press("Replace").path
    assert [webhook.former_secret for webhook in Webhook.objects.all()] == [None, None]


def test_a_webhook_stops_with_its_member_until_it_is_taken_over(clock, owner, fleet, receiver, mailbox):
    leaver, stayer = member_of(owner, "member"), member_of(owner)
    path = add(leaver, f"{receiver.origin}/hook").follow("I have copied it").path
    Membership.objects.filter(user=leaver.user).update(role="read_only")
    owner.report(fleet.crawl("https://example.org/"))
    assert not receiver.messages
    assert path in mailbox.wait_for(stayer.user.email, "is paused").get_content()
    assert stayer.post(path, resume="yes").status == 409

    [secret] = stayer.get(path).follow("Take it over").press("Take it over").all(".copyable code")
    assert receiver.wait_for("case.opened").verified(secret)
