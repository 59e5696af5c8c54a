"""A secret in a query or a `;parameter` is neither stored nor shown, and a log line still matches."""

import base64
import io
import random
import zipfile
from importlib import import_module

import pytest
from django.apps import apps
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.cases import search
from apps.cases.models import Case, CitedRecord
from apps.core.database.append_only import permit_changes
from apps.exclusions.tasks import find_breaches
from apps.logchecks.models import Line
from apps.privacy.tasks import apply_retention
from apps.records import targets
from apps.records.models import Record
from apps.tenants import sites
from tests.portal import world
from tests.portal.logchecks.logs import line as logged
from tests.portal.visitors import member_of, staff_member
from tests.support.clients import ok, record_line
from ucap.urls import parse_target

SITE = "https://example.org"
SECRET = "eyJ1IjoiamFuZSJ9xQ"
# As requested, as version 1 stored it, and as it is shown.
TARGETS = [
    (f"/reset?{SECRET}", f"/reset?{SECRET}", "/reset?REDACTED"),
    (f"/cart;jsessionid={SECRET}", f"/cart;jsessionid={SECRET}", "/cart;jsessionid=REDACTED"),
    (f"/in?{SECRET}==", f"/in?{SECRET}=REDACTED", "/in?REDACTED"),
]


@pytest.mark.requirement("REC-3")
@pytest.mark.parametrize(("target", "shown"), [(target, shown) for target, _, shown in TARGETS])
def test_it_is_not_stored(owner, fleet, target, shown):
    line = record_line(SITE + target)
    fleet.ship(line)
    page = member_of(owner).get("log-checks").press("Check", text=logged(target, world.ago(hours=5)))
    assert shown in page.text
    assert ok(owner.get(f"/requests/{line['request_uuid']}"))["url"] == SITE + shown
    assert SECRET not in world.dump_database()
    wrong = {**line, "url": target.replace(SECRET, "other")}
    assert [verdict["result"] for verdict in owner.check(line, wrong)] == ["verified", "mismatch"]


@pytest.mark.parametrize(("target", "stored", "shown"), TARGETS)
def test_one_that_version_1_stored_is_not_shown(paused, owner, fleet, target, stored, shown):
    exclusion, at = owner.exclude(scope={"type": "origin"}), world.ago(minutes=30)
    world.update_policies(status="active", active_since=world.ago(hours=1))
    line = record_line(SITE + target, at)
    fleet.ship(line)
    with permit_changes():
        Record.objects.update(spelling=SITE + stored)
    world.run_job(find_breaches)
    uuid, member, lead = line["request_uuid"], member_of(owner), staff_member()
    case = owner.report(uuid, evidence=[{"url": shown}])[-36:]
    download = member.get("settings/data").press("Download").response.content
    check = member.get("log-checks").press("Check", text=logged(target, at, uuid))
    staff_case = lead.get(f"cases/{case}")

    for text in (
        owner.get(f"/requests/{uuid}").text,
        owner.get("/requests").text,
        str(owner.check(line)),
        member.get(f"traffic/requests/{uuid}").response.text,
        member.get("traffic/requests").response.text,
        member.get(exclusion[1:]).response.text,
        zipfile.ZipFile(io.BytesIO(download)).read("records.csv").decode(),
        check.response.text,
        lead.get(f"records?id={uuid}").response.text,
        staff_case.response.text,
    ):
        assert shown in text
        assert SECRET not in text
    assert SECRET not in member.get("traffic").response.text
    assert "Differs" not in staff_case.text
    member.get("log-checks").press("Check", text=logged(target, at))
    assert sorted(Line.objects.values_list("result", flat=True)) == ["matched", "recognised"]
    right, wrong = (
        owner.get("/requests", path_prefix=guess) for guess in (target, target.replace(SECRET, "other"))
    )
    assert right.text == wrong.text


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.sampled_from([SITE, "http://example.org", "https://example.org.:8443", "https://[::1]"]),
    st.lists(st.sampled_from([*"//;?&=#a é", "..", "%2F", "%7e", "t=1"]), max_size=8).map("".join),
)
def test_a_record_gives_the_parts_that_parsing_its_url_would(origin, rest):
    sent = parse_target(f"{origin}/{rest}")
    spelling = targets.get_spelling(sent, {"t"})
    record = Record(site=sites.origin_key(sent.origin), path=f"{sent.path}/", spelling=spelling)
    assert record.target == parse_target(record.url)


def test_the_copies_that_version_1_made_are_rewritten(paused, owner, fleet):
    target, _, shown = TARGETS[0]
    evidence = [{"log_line": 1, "target": target}, {"target": "/as?written"}]
    case = owner.report(fleet.crawl(SITE + target), evidence=evidence)
    member_of(owner).get("log-checks").press("Check", text=logged(target, world.ago(hours=5)))
    with permit_changes():
        CitedRecord.objects.update(url=SITE + target)
    Line.objects.update(target=target)
    assert search.find_matches(SECRET).exists()

    import_module("apps.privacy.migrations.0002_hide_secrets_in_copies").hide_secrets_in_copies(apps, None)
    world.run_job(apply_retention)
    assert SECRET.lower() not in world.dump_database().lower()
    assert [item["target"] for item in ok(owner.get(case))["evidence"]] == [shown, "/as?written"]
    assert (CitedRecord.objects.get().url, Line.objects.get().target) == (SITE + shown, shown)
    assert Case.objects.get().index


@pytest.mark.parametrize(
    "name",
    [
        "q",
        "utm_source",
        "redirectUrl",
        "userId",
        "PHPSESSID",
        "SAMLRequest",
        "X-Amz-Signature",
        "filter[tag][0]",
        "a%5B%5D",
        "__RequestVerificationToken",
        "$top",
        "oauth2_state",
        "page.size",
    ],
)
def test_ordinary_names_stay(name):
    assert targets.hide_secrets(f"/a;{name}=1?{name}=1") == f"/a;{name}=REDACTED?{name}=REDACTED"


def test_random_tokens_are_hidden_wherever_they_stand():
    draw = random.Random(1)
    for _ in range(2000):
        raw = draw.randbytes(draw.randint(16, 48))
        for encode in (base64.urlsafe_b64encode, base64.b32encode, base64.b16encode):
            token = encode(raw).decode()
            bare = token.rstrip("=")
            for place in ("?{}", "?a=1&{}", "?a={}", "?{}=1", "?{}=REDACTED", ";{}", ";a={}/b", "?a;{}"):
                assert bare not in targets.hide_secrets("/p" + place.format(token))


pieces = st.sampled_from([*";;??&&==//.%+ é\\", "..", "%3B", "page", "a", "Xy9", "REDACTED", "longer_name"])


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(pieces).map("".join), st.sampled_from([frozenset(), frozenset(["page"])]))
def test_hiding_is_stable_and_keeps_the_origin_and_path(rest, kept_names):
    target = parse_target(f"https://a;b.example/{rest}")
    hidden = targets.hide_secrets(target.url, kept_names)
    assert targets.hide_secrets(hidden, kept_names) == hidden
    assert parse_target(hidden)[:3] == target[:3]
    assert ("?" in hidden) == ("?" in target.url)
