"""Staff can slow a crawler down or block one job, from a case or an incident."""

from uuid import uuid4

from apps.exclusions import tasks
from apps.exclusions.models import Block, Breach, Policy
from apps.incidents.models import Incident
from tests.portal import world
from tests.portal.visitors import staff_member
from tests.support.clients import Instance, ok

JOB_BLOCK = {"scope": {"type": "job", "job": "night-7"}, "reason": "It loops."}


def test_a_blocked_job_is_sent_to_those_that_enforce_it_and_pauses_the_rest(staff, fleet, paused):
    new, old = Instance(fleet), fleet.instance()
    block = ok(staff.post("/blocks", JOB_BLOCK), 201)
    assert (block["scope"], block["origin"]) == (JOB_BLOCK["scope"], None)
    reply = new.sync(enforces=["job"])
    assert ([change["job"] for change in reply["changes"]], reply["paused"]) == (["night-7"], False)
    new.sync(enforces=["job"])
    world.run_job(tasks.propagate)
    assert Policy.objects.get().status == "pending"
    assert old.sync().items() >= {"changes": [], "paused": True, "lease_seconds": 0}.items()
    old.sync()
    world.run_job(tasks.propagate)
    assert Policy.objects.get().status == "active"

    world.update_policies(active_since=world.ago(minutes=9))
    ids = [fleet.crawl("https://a.example/", world.ago(minutes=1), job=job) for job in ("night-7", "day")]
    world.run_job(tasks.find_breaches)
    assert [str(breach.request_uuid) for breach in Breach.objects.all()] == ids[:1]
    ok(staff.post(f"/blocks/{block['block_uuid']}/lift", {"reason": "Mended."}), 202)
    assert old.sync()["lease_seconds"]


def test_a_limit_through_the_api_is_hidden_from_the_site(staff, owner):
    rate = {"action": "limit", "requests_per_minute": 6}
    body = {"origin": owner.origin, "scope": {"type": "origin"}, "reason": "Too fast.", **rate}
    assert ok(staff.post("/blocks", body), 201).items() >= rate.items()
    assert owner.list_all("/exclusions") == []
    ok(staff.post("/blocks", JOB_BLOCK | rate), 400)
    ok(staff.post("/blocks", body | {"incident_uuid": str(uuid4())}), 400)


def test_an_incident_sets_and_shows_its_blocks(fleet):
    incident = Incident.objects.create(title="A loop", job="night-7")
    page = staff_member().get(f"incidents/{incident.uuid}")
    page.follow("Block the job night-7").press("Stop crawling", reason="It loops.")
    form = page.follow("Slow down on a site")
    limit = form.press(
        "Slow down", site="example.org", scope="origin", requests_per_minute="6", reason="Fast."
    )
    assert "stopped" not in limit.text
    assert [block.incident_uuid for block in Block.objects.all()] == [incident.uuid] * 2
    text = page.visitor.get(page.path).text
    assert "Every request of the job night-7" in text
    assert "Our limit of 6 requests a minute" in text


def test_a_case_shows_what_is_in_force_on_its_site_and_can_slow_it(owner, outsider, fleet):
    owner.exclude("/private")
    outsider.exclude("/theirs")
    report = owner.report(fleet.crawl(f"{owner.origin}/a", job="night-7"))
    page = staff_member().get(f"cases/{report[-36:]}")
    assert f"{owner.origin}/private" in page.text
    assert "/theirs" not in page.text
    assert "Block the job night-7" in page.text
    page.follow("Slow down on an origin").press("Slow down", requests_per_minute="6", reason="Too fast.")
    assert Block.objects.get().policy.scope_type == "origin"
    assert page.visitor.get(page.path).text.count("Our limit of 6 requests a minute") == 1
