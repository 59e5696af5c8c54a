"""The portal's users, as HTTP clients. They work on a portal in this process or in another."""

import json
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from uuid import uuid4

import httpx
from dns.name import from_text

from tests.support.waiting import eventually

ALL_PERMISSIONS = ["requests:read", "reports:write", "exclusions:write", "origins:write", "tokens:write"]


def ok(response, status=200):
    """Assert the response's status, and return its JSON body if it has one."""
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refused(response, status, code):
    """Assert that the response is a problem with this status and code, and return its body."""
    assert response.status_code == status, response.text
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.json()["code"] == code, response.text
    return response.json()


@dataclass
class Client:
    """Calls one of the portal's APIs with a bearer token. Paths are relative to `base`."""

    http: httpx.Client
    token: str | None = None
    base: str = "/ucap/v1"

    def request(self, method, path, body=None, *, key=None, headers=(), **options):
        headers = dict(headers)
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        if key:
            headers["Idempotency-Key"] = key
        return self.http.request(method, self.base + path, json=body, headers=headers, **options)

    def get(self, path, **params):
        return self.request("GET", path, params=params or None)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    def delete(self, path, **options):
        return self.request("DELETE", path, **options)

    def list_all(self, path, **params):
        """Return the results of every page of a listing."""
        page = ok(self.get(path, **params))
        results = page["results"]
        while page["next"]:
            page = ok(self.http.get(page["next"], headers={"Authorization": f"Bearer {self.token}"}))
            results += page["results"]
        return results


class Applicant(Client):
    """Starts an authorization for an origin, and then calls it with the enrollment secret."""

    def __init__(self, asker, origin, **fields):
        host = httpx.URL(origin).host
        body = {"origin": origin, "contact_email": f"admin@{host}", "method": "dns", **fields}
        self.started = ok(asker.post("/authorizations", body), 201)
        self.email = self.started["contact_email"]
        self.uuid, self.challenge = self.started["authorization_uuid"], self.started["challenge"]
        super().__init__(
            asker.http, self.started["enrollment_secret"], f"/ucap/v1/authorizations/{self.uuid}"
        )

    def publish(self, where):
        publish(where, self.challenge)

    def confirm(self, mailbox):
        """Confirm the contact address with the code that was mailed to it."""
        return ok(self.post("/confirm", {"code": self.code(mailbox)}))

    def code(self, mailbox):
        """Wait for the mail with the confirmation code, and return the code."""
        return re.search(
            r"^Code: (\S+)", mailbox.wait_for(self.email, "Your code").get_content(), re.MULTILINE
        )[1]

    def verify(self):
        """Ask for a check of the proof, and return the authorization once that has passed or failed."""
        before = ok(self.post("/verify"), 202)["last_error"]

        def checked():
            state = ok(self.get(""))
            return (state["status"] != "pending" or state["last_error"] != before) and state

        return eventually(checked, interval=0.06)

    def collect(self, permissions=ALL_PERMISSIONS):
        """Collect the first token, and return a client that uses it."""
        issued = ok(self.post("/token", {"permissions": permissions}), 201)
        site = Site(self.http, issued["access_token"], origin=self.started["origin"], email=self.email)
        wanted = (self.started["origin"], self.started["scope"])
        (claim,) = (row for row in site.list_all("/origins") if (row["origin"], row["scope"]) == wanted)
        site.token_uuid, site.claim_uuid, site.challenge = (
            issued["token_uuid"],
            claim["origin_uuid"],
            self.challenge,
        )
        return site


def publish(where, challenge):
    """Add a proof to a DNS server or a website, beside any others."""
    if "url" in challenge:
        where.pages[httpx.URL(challenge["url"]).path] = (200, {}, challenge["value"].encode())
    else:
        where.publish(challenge["name"], "TXT", *_txt_values(where, challenge["name"]), challenge["value"])


def unpublish(dns, challenge):
    """Remove a proof from a DNS server, and leave any others."""
    dns.publish(challenge["name"], "TXT", *_txt_values(dns, challenge["name"]) - {challenge["value"]})


def _txt_values(dns, name):
    return {
        record.strings[0].decode() for records in dns.records.get(from_text(name), ()) for record in records
    }


@dataclass
class Site(Client):
    """A site API client that knows the site which its token was issued for."""

    origin: str = ""
    email: str = ""
    token_uuid: str = ""
    claim_uuid: str = ""
    challenge: dict | None = None

    def claim(self):
        return ok(self.get(f"/origins/{self.claim_uuid}"))

    def create_child_token(self, **wish):
        """Issue a token with these fields, and return a client that uses it."""
        issued = ok(self.post("/tokens", wish), 201)
        return replace(self, token=issued["access_token"], token_uuid=issued["token_uuid"])

    def check(self, *lines, **options):
        """Verify log lines, and return their results."""
        return ok(self.post("/requests/verify", {"requests": lines}, **options))["results"]

    def report(self, *request_uuids, **fields):
        """File an abuse report, and return its path."""
        body = {"request_uuids": request_uuids, "type": "excessive_rate", **fields}
        return f"/abuse-reports/{ok(self.post('/abuse-reports', body), 201)['report_uuid']}"

    def exclude(self, path=None, **fields):
        """Exclude the origin, or a path prefix of it, and return the exclusion's path."""
        scope = {"type": "path_prefix", "path": path} if path else {"type": "origin"}
        created = ok(self.post("/exclusions", {"origin": self.origin, "scope": scope, **fields}), 201)
        return f"/exclusions/{created['exclusion_uuid']}"

    def status(self, path):
        return ok(self.get(path))["status"]

    def wait_for_status(self, path, status):
        eventually(lambda: self.status(path) == status, interval=0.05)


def enroll(asker, dns, origin, permissions=ALL_PERMISSIONS):
    """Prove an origin by DNS through the API, and return a client with its first token."""
    applicant = Applicant(asker, origin)
    applicant.publish(dns)
    assert applicant.verify()["status"] == "valid"
    return applicant.collect(permissions)


def enroll_domain(asker, dns, mailbox, origin):
    """Prove a whole domain through the API, and return a client with its first token."""
    applicant = Applicant(asker, origin, scope="domain")
    if not applicant.started["mailbox_confirmed"]:
        applicant.confirm(mailbox)
    applicant.publish(dns)
    assert applicant.verify()["status"] == "valid"
    return applicant.collect()


def record_line(url, at=None, **fields):
    """Return a record of one request, as a crawler would ship it."""
    at = at or datetime.now(UTC)
    return {"request_uuid": str(uuid4()), "method": "GET", "url": url, "timestamp": at.isoformat(), **fields}


@dataclass
class Fleet(Client):
    """A fleet API client, which stands in for a crawler."""

    base: str = "/fleet/v1"

    def ship(self, *lines, key=None):
        """Post a batch of records, each a dictionary or a line of text."""
        content = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
        headers = {"Content-Type": "application/x-ndjson"}
        return self.post("/records", content=content, headers=headers, key=key or str(uuid4()))

    def crawl(self, url, at=None, **fields):
        """Ship the record of one request, and return its id."""
        line = record_line(url, at, **fields)
        assert ok(self.ship(line)) == {"accepted": 1, "rejected": []}
        return line["request_uuid"]

    def instance(self):
        """Return a new instance that has synced once."""
        instance = Instance(self)
        instance.sync()
        return instance


class Instance:
    """Follows the feed by hand. Each sync acknowledges the reply before it."""

    def __init__(self, fleet):
        self.fleet, self.uuid, self.cursor = fleet, str(uuid4()), None

    def peek(self, **fields):
        """Sync without moving the cursor."""
        return ok(self.fleet.post("/sync", {"instance": self.uuid, "cursor": self.cursor, **fields}))

    def sync(self, **fields):
        reply = self.peek(**fields)
        self.cursor = reply["cursor"]
        return reply

    def acknowledge(self):
        """Fetch the latest changes, and tell the portal that they are applied."""
        self.sync()
        self.sync()
