"""What three organisations do through the API, before one of them is copied ten thousand times."""

from dataclasses import dataclass

from benchmarks.servers import ORIGIN, Deployment
from tests.support.clients import Applicant, Client, Site, ok
from ucap_portal.demo.portal import free_port

TYPES = ("excessive_rate", "robots_txt_violation", "other")
CASES_EACH = 10


@dataclass
class Originals:
    # Its one origin has a fifth of the records.
    busy: Site
    # Is given many domains.
    wide: Site
    staff: Client
    request_uuid: str


def make(deployment: Deployment) -> Originals:
    portal, busy = deployment.portal, deployment.site
    wide, ordinary = deployment.enroll("https://shop0.org"), deployment.enroll("https://site0.org")
    portal.command("staff", "add", email := "lead@bots.example.net")
    staff = Client(busy.http, portal.command("staff", "token", email), "/staff/api")

    rival = Applicant(deployment.stranger, ORIGIN)
    rival.publish(deployment.dns)
    assert rival.verify()["status"] == "disputed"
    ordinary.wait_for_status(ordinary.exclude("/private"), "active")
    busy.wait_for_status(busy.exclude("/news"), "active")
    busy.wait_for_status(busy.exclude(action="limit", requests_per_minute=600), "active")
    # It would try to recheck, and write to, every copy.
    deployment.worker.close()

    deployment.dns.publish("hooks.example", "A", "127.0.0.1")
    ok(busy.post("/webhooks", {"url": f"https://hooks.example:{free_port()}/"}), 201)
    Applicant(busy, "https://www.example.org")
    uuids = [record["request_uuid"] for record in ok(busy.get("/requests", limit=20))["results"]]
    busy.report(*uuids, report_message="The crawler is slowing our shop down.")
    for site, uuid in ((busy, uuids[0]), (ordinary, deployment.fleet.crawl(ordinary.origin, job="first"))):
        ok(site.post("/redaction-requests", {"request_uuid": uuid, "reason": "It holds a name."}), 201)
        history = {"since": "2020-01-01", "reason": "The site has always been ours."}
        ok(site.post(f"/origins/{site.claim_uuid}/history-requests", history), 201)

    for number in range(CASES_EACH):
        cited = deployment.fleet.crawl(f"{ordinary.origin}/{number}", job="first")
        case = ordinary.report(cited, type=TYPES[number % 3], report_message="Far too many requests.")[-36:]
        ok(staff.post(f"/cases/{case}/notes", {"text": "Looked at the records."}), 201)
        if number:
            ok(staff.post(f"/cases/{case}/status", {"status": "resolved"}))
    return Originals(busy, wide, staff, uuids[0])
