import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import pytest

from apps.accounts.authentication import StaffCaller
from apps.core.mail import outbox
from apps.core.models import AuditEntry
from apps.crawlers.models import CrawlerClass
from apps.exclusions import access, feed, leases, tasks
from apps.exclusions.models import Block, Policy
from tests.portal import chromium, world
from tests.portal.cases.desk import Desk
from tests.portal.visitors import MARKUP, Visitor, member_of, staff_member
from tests.support import clients
from tests.support.clients import ok, refused
from tests.support.waiting import eventually
from ucap import Crawler, Excluded, NoLease
from ucap.httpx import Client

PRIVATE = "https://example.org/private"


@pytest.fixture
def paused(owner):
    with world.jobs_paused():
        yield


@pytest.fixture
def start_crawler(fleet, tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "POLL_SECONDS", 0.05)
    with chromium.serving() as url:
        yield lambda: Crawler(url, fleet.token, spool_dir=tmp_path)


@pytest.fixture
def website():
    """Its address, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def block(visitor, query=f"url={PRIVATE}", **values):
    return visitor.get(f"blocks/new?{query}").press("Stop crawling", **{"reason": "A bad deploy.", **values})


def pause(visitor, name="search"):
    return block(visitor, f"crawler_class={name}", scope="pause")


def lift(page):
    return page.press("Lift the block", reason="Mended.")


def status(path):
    world.run_job(tasks.propagate)
    return Policy.objects.get(uuid=path[-36:]).status


def reach(path, wanted):
    eventually(lambda: status(path) == wanted, interval=0.02)


def test_lifting_a_block_or_an_exclusion_never_lifts_the_other(owner, paused, start_crawler):
    triager = staff_member("triager")
    with start_crawler() as crawler:
        first = block(triager)
        reach(first.path, "active")
        with pytest.raises(Excluded):
            crawler.check(PRIVATE)

        exclusion = owner.exclude("/private")
        lift(first)
        reach(first.path, "revoked")
        assert not crawler.allows(PRIVATE)

        second = block(triager)
        owner.delete(exclusion)
        reach(exclusion, "revoked")
        assert not crawler.allows(PRIVATE)
        lift(second)
        reach(second.path, "revoked")
        assert crawler.allows(PRIVATE)


def test_a_pause_holds_every_request_back_and_loses_none(paused, start_crawler, website):
    (site, asked), lead = website, staff_member()
    CrawlerClass.objects.update(host_delay_seconds=0)
    with ThreadPoolExecutor() as threads, start_crawler() as running:
        in_flight = running.prepare("GET", f"{site}/early")
        page = pause(lead)
        eventually(lambda: not running.allows(site), interval=0.02)
        with pytest.raises(NoLease, match="paused"):
            in_flight.check()
        threading.Event().wait(0.3)
        assert status(page.path) == "pending"
        in_flight.cancel()
        reach(page.path, "active")

        with start_crawler() as late, Client(running) as one, Client(late) as other:
            crawl = [
                threads.submit(http.get, f"{site}/{name}") for name, http in {"a": one, "b": other}.items()
            ]
            threading.Event().wait(0.3)
            held_back = (list(asked), [request.done() for request in crawl])
            lift(page)
            assert [request.result(60).status_code for request in crawl] == [404, 404]
    assert held_back == ([], [False, False])
    assert sorted(asked) == ["/a", "/b", "/robots.txt", "/robots.txt"]


def test_a_pause_stops_only_its_class_even_one_that_is_not_covered(fleet, paused):
    agent, search, lead = world.add_fleet("agent", covered=False).instance(), fleet.instance(), staff_member()
    assert "only a pause stops it" in block(lead, crawler_class="agent").errors[0]
    page = pause(lead, "agent")
    assert agent.uuid in page.text
    assert search.uuid not in page.text
    reply = agent.sync()
    assert (reply["paused"], reply["lease_seconds"], reply["changes"]) == (True, 0, [])
    assert status(page.path) == "pending"
    agent.sync()
    assert status(page.path) == "active"
    reply = search.sync()
    assert (reply["paused"], reply["lease_seconds"], reply["changes"]) == (False, 300, [])
    lift(page)
    assert agent.sync()["lease_seconds"] == 300


def test_no_cursor_passes_a_pause_in_a_reply_that_leaves_the_lease_running(owner, fleet, paused, monkeypatch):
    monkeypatch.setattr(feed, "PAGE_SIZE", 1)
    instance = fleet.instance()
    page = pause(staff_member())
    for number in range(3):
        owner.exclude(f"/{number}")
    reply = instance.sync()
    assert (len(reply["changes"]), reply["more"], reply["lease_seconds"]) == (1, False, 0)
    lift(page)
    assert [(reply["more"], reply["lease_seconds"]) for reply in (instance.sync(), instance.sync())] == [
        (True, 0),
        (False, 300),
    ]


def test_a_site_learns_nothing_of_a_block_and_cannot_end_it(owner, fleet, paused, mailbox):
    lead, member, case = staff_member(), member_of(owner), Desk(owner).open().uuid
    page = block(lead, f"url={PRIVATE}&case={case}", reason=MARKUP)
    uuid = page.path[-36:]
    assert MARKUP in page.text
    assert MARKUP in lead.get("blocks").press("Search", q="example.org", status="pending").text
    assert not lead.get("exclusions").all("tbody tr")
    assert [each.reason for each in access.list_blocks_for_case(StaffCaller(lead.user, None), case)] == [
        MARKUP
    ]
    assert status(uuid) == status(pause(lead).path) == "active"
    world.update_policies(active_since=world.ago(hours=1))
    fleet.crawl(PRIVATE, world.ago(minutes=1))
    world.run_job(tasks.find_breaches)
    world.run_job(outbox.deliver)

    assert owner.list_all("/exclusions") == []
    refused(owner.get(f"/exclusions/{uuid}"), 404, "not_found")
    refused(owner.delete(f"/exclusions/{uuid}"), 404, "not_found")
    assert member.get(f"exclusions/{uuid}").status == member.post(f"exclusions/{uuid}/revoke").status == 404
    assert "No." in member.get("exclusions").press("Check", url=PRIVATE).text
    assert not AuditEntry.objects.filter(subject=uuid).exclude(tenant=None).exists()
    assert not mailbox.to(owner.email, "xclusion")
    assert len(mailbox.to(lead.user.email, "Breach of block")) == 2
    assert status(uuid) == "active"


def test_from_a_case(owner, fleet):
    case, lead = f"cases/{owner.report(fleet.crawl(PRIVATE))[-36:]}", staff_member()
    for step in ("Stop crawling", "Pause the search"):
        page = lead.get(case).follow(step).press("Stop crawling", reason="A bad deploy.")
        assert page.path in lead.get(case).response.text
    assert [each.policy.is_pause for each in Block.objects.order_by("created_at")] == [False, True]


def test_who_may_block_what(fleet, paused):
    auditor, triager, lead = map(staff_member, ("auditor", "triager", "lead"))
    assert auditor.post("blocks/new").status == 403
    for refusal in (block(triager, scope="domain", path=""), pause(triager)):
        assert "Only a lead" in refusal.errors[0]
    assert block(triager, reason="").errors == ["Reason: Say why"]
    assert "public suffix" in block(lead, scope="domain", path="", site="co.uk").errors[0]
    assert "one class" in pause(lead, "all").errors[0]
    assert not Block.objects.exists()

    assert block(triager, scope="origin", path="").path == block(lead, scope="origin", path="").path
    for page in (block(lead, scope="domain", path=""), pause(lead)):
        assert triager.post(page.path, reason="Mine.").status == auditor.post(page.path).status == 403
        assert page.press("Lift", reason="").errors == ["Reason: Say why"]
        assert "Mended." in lift(page).text
        assert "already lifted" in lead.post(page.path, reason="Again.").errors[0]
    assert [change["scope"]["type"] for change in clients.Instance(fleet).sync()["changes"]] == ["origin"]


def test_blocks_through_the_staff_api(owner, fleet, paused, staff):
    triager, instance = world.add_staff("t@bots.example.net", "triager"), fleet.instance()
    case = str(Desk(owner).open().uuid)
    path = {
        "origin": "Example.org",
        "scope": {"type": "path_prefix", "path": "/a/"},
        "reason": "A bad deploy.",
    }
    whole = {"scope": {"type": "pause"}, "crawler_class": "Search", "reason": "Worse."}
    first = ok(triager.post("/blocks", path | {"report_uuid": case}), 201)
    assert (first["origin"], first["scope"]["path"], first["status"]) == (
        "https://example.org",
        "/a",
        "pending",
    )
    refused(staff.post("/blocks", path), 409, "duplicate_block")
    refused(triager.post("/blocks", whole), 403, "missing_permission")
    for slip in (whole | {"origin": "example.org"}, path | {"origin": None}, path | {"reason": " "}):
        refused(staff.post("/blocks", slip), 400, "invalid")
    second = ok(staff.post("/blocks", whole), 201)
    reply = instance.sync()
    assert (reply["paused"], len(reply["changes"])) == (True, 1)

    lifting = f"/blocks/{second['block_uuid']}/lift"
    refused(triager.post(lifting, {"reason": "Mine."}), 403, "missing_permission")
    lifted = ok(staff.post(lifting, {"reason": "Mended."}), 202)
    assert (lifted["status"], lifted["lifted_by"]) == ("revoking", "lead@bots.example.net")
    assert staff.post(lifting, {"reason": "Again."}).status_code == 409
    assert not instance.sync()["paused"]
    assert triager.list_all("/blocks") == [lifted, first]
    assert (
        triager.list_all("/blocks?status=pending")
        == triager.list_all(f"/blocks?report_uuid={case}")
        == [first]
    )


def test_the_public_is_told_of_a_pause_only_while_it_holds_and_never_why(fleet, paused):
    def published():
        [search] = world.http_client().get("/.well-known/ucap").json()["crawler_classes"]
        texts = [Visitor().get(path).text for path in ("/bot", "/status")]
        assert "deploy" not in "".join(texts)
        return [bool(search.get("paused_since")), *("paused" in text for text in texts)]

    instance, page = fleet.instance(), pause(staff_member())
    assert published() == [False] * 3
    instance.acknowledge()
    assert (status(page.path), published()) == ("active", [True] * 3)
    lift(page)
    assert published() == [False] * 3


def test_staff_are_told_that_a_restore_may_have_lost_blocks(staff, mailbox):
    world.run_command("restored")
    world.run_job(outbox.deliver)
    assert mailbox.to("lead@bots.example.net", "Check the blocks")


@pytest.mark.parametrize(
    "text", ["a.org/\0", "9" * 300, "xn--\u202e.\ufffd/%ff", "[::1]:1", "."], ids=range(5)
)
def test_odd_text_in_a_query_or_a_field_is_no_server_error(owner, fleet, text):
    lead, member = staff_member(), member_of(owner)
    names = ("q", "status", "url", "case", "request", "crawler_class", "job", "since")
    query = urlencode(dict.fromkeys(names, text))
    typed = dict.fromkeys(("site", "reason", "title", "job", "incident", "alert"), text)
    for visitor, paths in (
        (member, ("exclusions", "exclusions/new")),
        (lead, ("blocks/new", "incidents", "incidents/new", "incidents/attach")),
    ):
        for path in paths:
            assert visitor.get(f"{path}?{query}").status == 200
            assert visitor.post(path, **typed, scope="domain", crawler_class="all").status < 500
    assert block(lead, path=text).status < 500
    for path in ("exclusions", "blocks"):
        assert lead.get(f"{path}?{urlencode({'q': text})}").status == 200
    assert lead.get(f"fleet?{urlencode({'cursor': text})}").status < 500
