from datetime import timedelta
from uuid import UUID, uuid4

import pytest
from django.test import override_settings

from apps.cases.comparison import compare_with_records
from apps.cases.models import CitedRecord
from apps.records import arrivals, misses, tasks
from apps.records.models import Misses, Record, Tombstone
from apps.records.targets import hash_target
from tests.portal import world
from tests.support.clients import Client, enroll, ok, record_line, refused
from ucap.urls import parse_target

URL = "https://example.org/page?q=secret"


def answers(site, uuid):
    """Everything that each interface says about an id, with the id itself and the call count masked."""
    replies = [
        site.get(f"/requests/{uuid}"),
        site.post("/requests/verify", {"requests": [{"request_uuid": uuid, "url": URL}]}),
        site.post("/abuse-reports", {"request_uuids": [uuid], "type": "other"}),
    ]
    return [
        (reply.status_code, reply.text.replace(uuid, "ID"), {**reply.headers, "ratelimit": ""})
        for reply in replies
    ]


@pytest.fixture
def buyer(owner, stranger, dns):
    """Has owned example.org for 5 days. Nobody did for 5 days before that, and `owner` did until then."""
    world.claim_of(owner).update(ended_at=world.ago(days=10))
    return world.backdate_claim(enroll(stranger, dns, owner.origin), days=5)


@pytest.mark.requirement("VER-3", "API-8", "ABU-2", "REC-4")
def test_foreign_and_unknown_ids_give_identical_answers(owner, outsider, fleet):
    unknown = answers(outsider, str(uuid4()))
    assert [status for status, *_ in unknown] == [404, 200, 404]
    live, expired = fleet.crawl(URL), fleet.crawl(URL, world.ago(days=40))
    unowned = fleet.crawl("https://nobody.example/")
    tasks.expire_records()
    for uuid in (live, expired, unowned):
        assert answers(outsider, uuid) == unknown
    assert outsider.get(f"/requests/{live}").content == outsider.get(f"/requests/{uuid4()}").content
    assert outsider.list_all("/requests") == []


@pytest.mark.requirement("SIG-11", "API-8")
def test_an_id_is_no_credential(owner, fleet, stranger):
    uuid = fleet.crawl(URL)
    refused(Client(stranger.http, uuid).get(f"/requests/{uuid}"), 401, "unauthenticated")
    assert answers(stranger, uuid) == answers(stranger, str(uuid4()))


@pytest.mark.requirement("VER-5")
def test_each_period_of_ownership_has_its_rule(owner, buyer, fleet):
    theirs, nobodys, ours = (fleet.crawl(URL, world.ago(days=days)) for days in (15, 7, 1))
    assert answers(buyer, theirs) == answers(buyer, str(uuid4()))
    assert ok(buyer.get(f"/requests/{nobodys}")) == {
        "request_uuid": nobodys,
        "verified": True,
        "operator": "https://bots.example.net",
        "withheld": "before_ownership",
    }
    assert ok(buyer.get(f"/requests/{ours}"))["url"] == "https://example.org/page?q=REDACTED"
    assert [record["request_uuid"] for record in buyer.list_all("/requests", limit=1)] == [ours]
    assert ok(buyer.get("/requests", limit=1))["next"] is None
    for uuid in (theirs, nobodys, ours):
        assert answers(owner, uuid) == answers(owner, str(uuid4()))


def test_a_withheld_record_can_be_reported_but_does_not_show_through_the_case(buyer, fleet, mailbox):
    case = buyer.report(fleet.crawl(URL, world.ago(days=7), source_ip="192.0.2.77"))
    mail = mailbox.wait_for(buyer.email, "was received")
    shown = buyer.get(case).text + buyer.get(f"{case}/history").text + mail.get_content()
    assert "/page" not in shown
    assert "192.0.2.77" not in shown


@pytest.mark.requirement("VER-5")
def test_a_log_line_unlocks_one_withheld_record(buyer, fleet):
    at = world.ago(days=7)
    uuid, other = fleet.crawl(URL, at), fleet.crawl(URL, at)
    line = {"request_uuid": uuid, "url": "/page?q=secret", "timestamp": at.isoformat()}
    half_right = [
        {**line, "url": "/page?q=REDACTED"},
        {**line, "timestamp": world.ago(days=6).isoformat()},
        {**line, "timestamp": None, "method": "PUT"},
        {**line, "url": None},
    ]
    withheld = buyer.check({"request_uuid": uuid})
    assert (withheld[0]["result"], withheld[0]["record"]) == ("withheld", None)
    mismatch = [{**withheld[0], "result": "mismatch"}]
    assert buyer.check(*half_right) == withheld + mismatch + withheld * 2

    assert buyer.check(line)[0]["result"] == "verified"
    assert "url" in ok(buyer.get(f"/requests/{uuid}"))
    assert "withheld" in ok(buyer.get(f"/requests/{other}"))
    assert buyer.list_all("/requests") == []


def results(site, *lines):
    return [result["result"] for result in site.check(*lines)]


def test_forged_lines_are_mismatches_that_name_nothing_and_do_not_lock_out_the_true_line(buyer, fleet):
    at = world.ago(days=7)
    line = {"request_uuid": fleet.crawl(URL, at), "url": URL, "timestamp": at.isoformat()}
    forged = [{**line, "url": f"/{number}"} for number in range(50)]
    forged.append({**line, "timestamp": world.ago(days=8).isoformat()})
    *answers, last = buyer.check(*forged, line)
    assert {(each["result"], tuple(each["mismatches"]), each["record"]) for each in answers} == {
        ("mismatch", (), None)
    }
    assert last["result"] == "verified"


def test_the_first_ucap_command_is_not_sent_a_mismatch_that_it_would_call_verified(buyer, fleet):
    at = world.ago(days=7)
    line = {"request_uuid": fleet.crawl(URL, at), "url": "/forged", "timestamp": at.isoformat()}
    buyer.http.headers["User-Agent"] = "ucap"
    assert results(buyer, line) == ["withheld"]


@pytest.mark.requirement("VER-5")
def test_a_line_without_an_id_gets_only_yes_or_no_for_a_withheld_record(buyer, fleet):
    at = world.ago(days=7)
    uuid = fleet.crawl(URL, at, source_ip="192.0.2.77")
    line = {"method": "GET", "url": URL, "source_ip": "192.0.2.77", "timestamp": at.isoformat()}
    fitting = [
        {},
        {},
        {"timestamp": (at + timedelta(seconds=9)).isoformat()},
        {"source_ip": None},
        {"url": "https://example.org/page"},
        {"url": "/page?q=secret", "any_origin": True},
    ]
    unfit = [
        {"method": "POST"},
        {"url": "https://example.org/page?q=other"},
        {"url": "https://example.org/page/more"},
        {"source_ip": "192.0.2.78"},
        {"timestamp": (at - timedelta(seconds=11)).isoformat()},
    ]
    no = {"request_uuid": None, "result": "not_found", "mismatches": [], "record": None}
    no |= {"records_may_be_missing": False, "reason": None}
    answers = buyer.check(*(line | change for change in fitting + unfit))
    assert answers == [no | {"result": "matched"}] * len(fitting) + [no] * len(unfit)
    assert "withheld" in ok(buyer.get(f"/requests/{uuid}"))
    for change in ({"url": "/page"}, {"url": "*"}, {"url": None}, {"timestamp": None}):
        refused(buyer.post("/requests/verify", {"requests": [line | change]}), 400, "invalid")


def test_a_line_without_an_id_learns_nothing_of_other_owners_or_sites(buyer, outsider, fleet):
    for url, at, reason in [
        (URL, world.ago(days=15), "other_period"),
        (f"{outsider.origin}/page", world.ago(days=1), "not_yours"),
        ("https://www.example.org/page", world.ago(days=1), "not_yours"),
    ]:
        line = {"url": url, "timestamp": at.isoformat()}
        before = buyer.check(line)
        fleet.crawl(url, at)
        assert buyer.check(line) == before
        assert (before[0]["result"], before[0]["reason"]) == ("not_found", reason)


def test_a_reported_line_shows_its_withheld_record_to_staff_only(buyer, fleet):
    at = world.ago(days=7)
    uuid = fleet.crawl(URL, at, source_ip="192.0.2.77")
    shown = []
    for path in ("/page", "/none"):
        evidence = [{"url": f"https://example.org{path}", "timestamp": at.isoformat()}]
        case = buyer.report(origin=buyer.origin, since=at.isoformat(), evidence=evidence)
        varying = ("report_uuid", "created_at", "updated_at", "evidence")
        shown.append({name: value for name, value in ok(buyer.get(case)).items() if name not in varying})
    assert shown[0] == shown[1]
    (copy,) = CitedRecord.objects.all()
    (pair,) = compare_with_records(copy.case, [copy])
    assert (str(pair.request_uuid), copy.withheld_from_reporter, pair.compared) == (uuid, True, True)


def test_odd_lines_without_an_id_get_an_answer(buyer):
    usual = {"url": URL, "timestamp": world.ago(days=7).isoformat()}
    odd = [
        {"timestamp": at} for at in ("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "2999-12-31T23:59:59Z")
    ]
    odd += [{"url": url} for url in ("http://[::1]:81/", "https://example.org/%00", "https://a/" + "é" * 900)]
    odd += [{"url": "//", "any_origin": True}, {"url": "/" + "x" * 16_380, "any_origin": True}]
    for line in (usual | each for each in odd):
        assert buyer.post("/requests/verify", {"requests": [line]}).status_code in (200, 400)
    buyer.report(origin=buyer.origin, since=usual["timestamp"], evidence=[usual | each for each in odd])


@pytest.mark.parametrize("together", [True, False])
def test_an_origin_has_one_budget_of_misses_a_day(buyer, fleet, monkeypatch, together):
    monkeypatch.setattr(misses, "MAX_MISSES_A_DAY", 4)
    at, recent = world.ago(days=7), world.ago(days=1)
    line = {"url": URL, "timestamp": at.isoformat()}
    with_id = line | {"request_uuid": fleet.crawl(URL, at)}
    fleet.crawl(URL, recent)
    wrong = [line | {"url": f"https://example.org/{number}"} for number in range(6)]
    # Hits, repeated misses and lines from the caller's own time cost nothing.
    free = (
        [line] * 5
        + [with_id | {"url": "/forged"}] * 5
        + [each | {"timestamp": recent.isoformat()} for each in wrong]
    )
    assert "not_checked" not in results(buyer, *free)

    if together:
        answers = results(buyer, *wrong)
    else:
        answers = world.run_concurrently(6, lambda index: results(buyer, wrong[index])[0])
    assert sorted(answers) == ["not_checked"] * 3 + ["not_found"] * 3
    late = buyer.check(line, with_id, wrong[0])
    assert {(each["result"], each["reason"]) for each in late} == {("not_checked", "too_many_misses")}
    assert results(buyer, line | {"timestamp": recent.isoformat()}) == ["matched"]

    Misses.objects.update(day=world.ago(days=1).date())
    assert results(buyer, line, with_id) == ["matched", "verified"]


@pytest.mark.requirement("REC-4")
def test_an_expired_record_is_gone_swept_or_not(owner, fleet, paused):
    kept, uuid = fleet.crawl(URL, world.ago(days=29)), fleet.crawl(URL, world.ago(days=32))
    for _ in range(2):
        refused(owner.get(f"/requests/{uuid}"), 410, "expired")
        refused(owner.post("/abuse-reports", {"request_uuids": [uuid], "type": "other"}), 410, "expired")
        assert owner.check({"request_uuid": uuid})[0]["result"] == "expired"
        assert [record["request_uuid"] for record in owner.list_all("/requests", since="2020-01-01")] == [
            kept
        ]
        world.run_job(tasks.expire_records)
    assert Record.objects.count() == 1


@pytest.mark.requirement("REC-6")
def test_a_hash_of_the_target_outlives_the_target(fleet, paused):
    uuid = UUID(fleet.crawl("https://example.org/private-path?q=secret", world.ago(days=32)))
    arrivals.roll_up_and_check(lambda records: None)
    world.run_job(tasks.expire_records)
    assert "private-path" not in world.dump_database()
    kept = bytes(Tombstone.objects.get(request_uuid=uuid).target_hash)
    guesses = ["/private-path?q=secret", "/private-path?q=other", "/other?q=secret"]
    hashes = [hash_target(uuid.hex, parse_target(f"https://example.org{guess}")) for guess in guesses]
    assert [each == kept for each in hashes] == [True, False, False]


@pytest.mark.requirement("API-12")
def test_answers_hold_nothing_of_another_site(owner, outsider, fleet):
    ours = fleet.crawl(URL, job="job-4711")
    # One id, one job and one time for both sites, so that any join on them would bring the other along.
    theirs = fleet.crawl("https://other.example/their-path", job="job-4711", source_ip="192.0.2.99")
    fleet.crawl("https://other.example/their-path", world.ago(days=2), request_uuid=ours)
    elsewhere = [outsider.report(theirs, report_message="their-words"), outsider.exclude("/their-path")]
    case, exclusion = owner.report(ours), owner.exclude("/a")
    lists = ["/requests", "/abuse-reports", "/exclusions", "/origins", "/tokens"]
    replies = [owner.get(path) for path in (*lists, f"/requests/{ours}", case, f"{case}/history", exclusion)]
    replies.append(owner.post("/requests/verify", {"requests": [{"request_uuid": ours}]}))
    said = str([ok(reply) for reply in replies])
    assert "example.org/page" in said
    private = [
        "other.example",
        "their-",
        "192.0.2.99",
        "job-4711",
        theirs,
        *(path[-36:] for path in elsewhere),
    ]
    assert [each for each in private if each in said] == []


@pytest.mark.requirement("API-11")
def test_no_client_may_cache_a_record_from_this_portal(owner, fleet):
    uuid = fleet.crawl(URL)
    for path in (f"/requests/{uuid}", "/requests"):
        assert owner.get(path).headers["Cache-Control"] == "no-store"


@pytest.mark.requirement("REC-6")
def test_a_tombstone_lasts_thirty_days(owner, fleet, paused):
    uuid = fleet.crawl(URL, world.ago(days=58))
    world.run_job(tasks.expire_records)
    refused(owner.get(f"/requests/{uuid}"), 410, "expired")
    with override_settings(UCAP_RETENTION_DAYS=26):
        refused(owner.get(f"/requests/{uuid}"), 404, "not_found")
        world.run_job(tasks.expire_records)
    assert not Tombstone.objects.exists()


@pytest.mark.requirement("VER-2", "API-9")
def test_a_batch_names_what_differs_and_echoes_nothing(owner, fleet):
    at = world.ago(hours=1)
    uuid = fleet.crawl(URL, at, source_ip="192.0.2.40")
    same = {"method": "get", "url": "HTTP://Example.org/page?q=secret", "source_ip": "::ffff:192.0.2.40"}
    different = [
        {"method": "POST"},
        {"url": "/page?q=other"},
        {"url": "https://www.example.org/page?q=secret"},
        {"url": "*"},
        {"source_ip": "192.0.2.41"},
        {"timestamp": world.ago(minutes=54).isoformat()},
    ]
    lines = [
        {**same, "timestamp": world.ago(minutes=56).isoformat()},
        {"url": None, "method": ""},
        *different,
    ]
    results = owner.check(*({"request_uuid": uuid, **line} for line in lines))
    expected = [("verified", [])] * 2 + [("mismatch", list(line)) for line in different]
    assert [(result["result"], result["mismatches"]) for result in results] == expected
    assert all(result["record"] == ok(owner.get(f"/requests/{uuid}")) for result in results)


@pytest.mark.requirement("API-9")
def test_a_batch_holds_a_thousand_ids_in_order(owner, fleet):
    lines = [record_line(f"https://example.org/{number}") for number in range(1000)]
    fleet.ship(*lines)
    assert [result["record"]["url"] for result in owner.check(*lines)] == [line["url"] for line in lines]
    refused(owner.post("/requests/verify", {"requests": [*lines, lines[0]]}), 400, "invalid")


@pytest.mark.requirement("API-9")
def test_pages_hold_each_record_once_even_at_equal_times(owner, fleet):
    times = [world.ago(days=days).replace(microsecond=0) for days in (1, 2, 3)]
    lines = [record_line(URL, at) for at in times for _ in range(7)]
    fleet.ship(*lines)
    lines.sort(key=lambda line: (line["timestamp"], line["request_uuid"]), reverse=True)
    listed = owner.list_all("/requests", limit=4)
    assert [record["request_uuid"] for record in listed] == [line["request_uuid"] for line in lines]
    refused(owner.get("/requests", cursor="nonsense"), 400, "invalid")


def test_the_list_filters(owner, fleet):
    paths = ["/a", "/a/b", "/ab", "/A", "/%61/c", "/a.b"]
    for days, path in enumerate(paths):
        fleet.crawl(f"https://example.org{path}", world.ago(days=days, hours=1), source_ip=f"192.0.2.{days}")

    def found(**filters):
        return [record["url"].removeprefix(owner.origin) for record in owner.list_all("/requests", **filters)]

    assert found(origin="Example.org", path_prefix="/") == paths
    assert found(path_prefix="/a/") == ["/a", "/a/b", "/%61/c"]
    assert found(source_ip="192.0.2.2") == ["/ab"]
    since, until = world.ago(days=3).isoformat(), world.ago(days=1).isoformat()
    assert found(since=since.replace("+", " "), until=until) == ["/a/b", "/ab"]
    for bad in ({"since": "01/02/2026"}, {"until": "9999-12-31T23:59:59-23:00"}, {"source_ip": "a\0"}):
        refused(owner.get("/requests", **bad), 400, "invalid")
