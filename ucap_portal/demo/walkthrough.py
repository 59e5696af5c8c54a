"""The UCAP loop, step by step. Each step checks what it shows."""

import signal
import sys

import httpx

from ucap.documents import METADATA_PATH
from ucap_portal.demo import browser, sample_loader
from ucap_portal.demo.helpers import Api, expect, show, step, wait_for
from ucap_portal.demo.servers import Crawl, DemoServers, start_servers
from ucap_portal.demo.websites import Visit

STAFF_EMAIL = "staff@operator.example"
PURPOSE = "Builds the index of Example Search."


def run(*, stay_open: bool) -> int:
    """Run the demo, and return its exit status. With `stay_open`, then serve a sample until interrupted."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    passed = False
    try:
        step("Starting the portal, a DNS server and two HTTPS sites, all on loopback")
        with start_servers() as servers:
            token, fleet_token = run_steps(servers)
            passed = True
            print("\nThe loop held.", flush=True)
            if stay_open:
                step("Adding an invented month of traffic and cases")
                sample = sample_loader.add_sample(servers.portal, servers.dns)
                with Crawl(servers, fleet_token):
                    sample_loader.print_instructions(servers.portal, sample, servers.folder, token)
                    signal.pause()
    except RuntimeError as error:
        print(f"\nThe demo failed: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print()
    return 0 if passed else 1


def run_steps(servers: DemoServers) -> tuple[str, str]:
    """Run and check each step. Return the site administrator's token and the crawler's."""
    show(f"portal {servers.portal.url}, operator {servers.operator.origin}, site {servers.shop.origin}")
    fleet_token = servers.portal.command(
        "crawler", "add", "search", "--host-delay", "0.2", "--purpose", PURPOSE
    )
    with Crawl(servers, fleet_token) as crawl:
        visit = _sign_and_verify(servers)
        # The address comes from the operator that the signature proved, never from a User-Agent.
        metadata = httpx.get(f"{visit.operator}{METADATA_PATH}", verify=servers.tls, trust_env=False).json()
        token = _enroll(servers, metadata["verification_base"])
        api = Api(metadata["verification_base"], token)
        _look_up(api, visit)
        _report(servers, api, visit)
        _exclude_and_revoke(servers, api, crawl)
    _browse(servers, api, fleet_token)
    return token, fleet_token


def _sign_and_verify(servers: DemoServers) -> Visit:
    step("The crawler signs each request")
    log = servers.shop.log
    visit = wait_for(
        "a request at the site", lambda: next((v for v in log if v.path == "/admin/config"), None)
    )
    expect(log[0].path == "/robots.txt", "robots.txt to come first")
    show(f"GET {visit.path}, after {log[0].path}")
    for name in ("user-agent", "crawler-request-id", "signature-agent", "signature-input", "signature"):
        show(f"{name}: {visit.headers[name]}")

    step("The site verifies the signature against the operator's key directory")
    show(f"{visit.outcome}: request {visit.request_uuid} from {visit.operator}")
    expect(visit.outcome == "verified" and visit.operator == servers.operator.origin, "a verified signature")
    return visit


def _enroll(servers: DemoServers, base: str) -> str:
    step("The site's administrator enrolls it with a TXT record")
    wanted = {"origin": servers.shop.origin, "contact_email": f"admin@{servers.shop.host}", "method": "dns"}
    started = Api(base).call("POST", "/authorizations", wanted)
    name, value = started["challenge"]["name"], started["challenge"]["value"]
    servers.dns.publish(name, "TXT", f'"{value}"')
    show(f'{name}. TXT "{value}"')
    api = Api(f"{base}/authorizations/{started['authorization_uuid']}", started["enrollment_secret"])
    api.call("POST", "/verify")
    api.await_status("", "valid")
    issued = api.call("POST", "/token")
    show(f"valid: a token with {', '.join(issued['permissions'])}")
    return str(issued["access_token"])


def _look_up(api: Api, visit: Visit) -> None:
    step("They check that request against the operator's record")
    record = wait_for("the record", lambda: api.find(f"/requests/{visit.request_uuid}"))
    expect(record["verified"] and "url" not in record, "a withheld record")
    show(f"verified, with details withheld ({record['withheld']})")
    line = {"request_uuid": visit.request_uuid, "url": visit.path, "timestamp": visit.at.isoformat()}
    (verdict,) = api.call("POST", "/requests/verify", {"requests": [line]})["results"]
    expect(verdict["result"] == "verified", "the log line to unlock the record")
    record = verdict["record"]
    show(f"their log line unlocks it: {record['method']} {record['url']} at {record['timestamp']}")


def _report(servers: DemoServers, api: Api, visit: Visit) -> None:
    step("They report it")
    report = {"request_uuids": [visit.request_uuid], "type": "suspected_unauthorized_security_scan"}
    case = api.call("POST", "/abuse-reports", report)
    show(f"case {case['report_uuid']}: {case['status']}")

    step("The operator's staff move the case")
    servers.portal.command("staff", "add", STAFF_EMAIL)
    staff = Api(
        f"{servers.portal.url}/staff/api/cases/{case['report_uuid']}",
        servers.portal.command("staff", "token", STAFF_EMAIL),
    )
    staff.call("POST", "/status", {"status": "investigating"})
    staff.call("POST", "/notes", {"text": "Private: the seed list was wrong."})
    staff.call(
        "POST", "/status", {"status": "resolved", "message": "A bad link sent us there. We removed it."}
    )
    history = api.call("GET", f"/abuse-reports/{case['report_uuid']}/history")["results"]
    for entry in history:
        show(f"{entry['status']}: {entry['message']}")
    expect(
        [entry["status"] for entry in history] == ["received", "investigating", "resolved"], "three statuses"
    )
    subject = f"{case['report_uuid']} is now resolved"
    wait_for("the mail about the case", lambda: subject in servers.portal.log.read_text())
    show("the administrator was mailed")


def _exclude_and_revoke(servers: DemoServers, api: Api, crawl: Crawl) -> None:
    step("They exclude the site")
    exclusion = api.call("POST", "/exclusions", {"origin": servers.shop.origin, "scope": {"type": "origin"}})
    path = f"/exclusions/{exclusion['exclusion_uuid']}"
    expect(exclusion["status"] == "pending", "a pending exclusion")
    show("pending")
    show(f"active after {api.await_status(path, 'active'):.1f} s, once the crawler had acknowledged it")

    step("The site's own log shows that the crawler stopped")
    log = servers.shop.log
    logged, refusals = len(log), crawl.refusals
    wait_for("the crawler to try again", lambda: crawl.refusals >= refusals + 10)
    show(f"{logged} requests before; {len(log) - logged} since, while the crawler wanted 10 more pages")
    expect(len(log) == logged, "no request under an active exclusion")

    step("They revoke the exclusion, and the crawler resumes")
    show(api.call("DELETE", path)["status"])
    show(f"revoked after {api.await_status(path, 'revoked'):.1f} s")
    for visit in wait_for("the crawler to resume", lambda: log[logged:]):
        show(f"GET {visit.path} {visit.outcome} {visit.request_uuid}")


def _browse(servers: DemoServers, api: Api, fleet_token: str) -> None:
    step("They exclude /private, and a browser opens a page through the signing proxy")
    if not (program := browser.find_chromium()):
        show("skipped: neither Chromium nor Chrome is installed")
        return
    scope = {"type": "path_prefix", "path": "/private"}
    exclusion = api.call("POST", "/exclusions", {"origin": servers.shop.origin, "scope": scope})
    path = f"/exclusions/{exclusion['exclusion_uuid']}"
    api.await_status(path, "active")
    logged = len(servers.shop.log)
    try:
        refusals = browser.open_page(program, servers, fleet_token, "/gallery")
    except browser.BrowserError as error:
        show(f"skipped: {error}")
    else:
        visits = servers.shop.log[logged:]
        for visit in visits:
            show(f"GET {visit.path} {visit.outcome} {visit.request_uuid}")
        paths = {visit.path for visit in visits}
        expect(paths >= {"/gallery", "/photos/shop.png"}, "the page and its image to be fetched")
        expect(all(visit.outcome == "verified" for visit in visits), "the browser's requests to be signed")
        expect(refusals and "/private/staff.png" not in paths, "the proxy to refuse the excluded image")
        show("the page's other image, /private/staff.png, was refused by the proxy")
    api.call("DELETE", path)
