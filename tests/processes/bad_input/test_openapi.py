import json
import os
import subprocess
import sys
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.processes.bad_input.fence import fenced
from tests.support.clients import Applicant, Client, enroll

pytestmark = pytest.mark.full

EXAMPLES = os.environ.get("TEST_EXAMPLES", "10")
PHASES = os.environ.get("TEST_PHASES", "examples,coverage,fuzzing")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_the_fence_lets_only_one_port_through():
    """The events are raised by hand, so nothing is dialled even if the fence is broken."""

    def passes(address):
        script = f"import socket, sys; sys.audit('socket.connect', socket.socket(), {address})"
        return not subprocess.run(
            [sys.executable, "-c", script], env=fenced(1), capture_output=True
        ).returncode

    assert [passes(each) for each in (("127.0.0.1", 1), ("127.0.0.1", 2), ("192.0.2.1", 1))] == [
        True,
        False,
        False,
    ]


@pytest.mark.requirement("API-1")
def test_schemathesis_finds_no_crash_and_no_undocumented_answer(target, tmp_path):
    site, stranger = target.site, Client(target.http)
    second = enroll(site, target.dns, "https://second.example")
    applicant = Applicant(stranger, "https://applicant.example")
    rival = Applicant(stranger, second.origin, contact_email="rival@rival.example")
    rival.publish(target.dns)
    rival.verify()
    record = target.fleet.crawl(f"{site.origin}/a")
    now = datetime.now(UTC)
    scene = {
        "tokens": {
            "/ucap/v1/authorizations/": applicant.token,
            "/ucap/": site.token,
            "/fleet/": target.fleet.token,
            "/staff/": target.staff_token,
        },
        "known": {
            "origin": [site.origin],
            "url": [f"{site.origin}/a"],
            "contact_email": [site.email],
            "crawler_class": ["all"],
            "duration": ["P1D"],
            "path": ["/b"],
            "since": [(now - timedelta(days=2)).isoformat()],
            "until": [(now - timedelta(days=1)).isoformat()],
            "timestamp": [now.isoformat()],
            "related_request_uuid": [record],
            "request_uuid": [record],
            "request_uuids": [[record]],
            "authorization_uuid": [applicant.uuid],
            "origin_uuid": [second.claim_uuid],
            "dispute_uuid": [second.claim()["disputes"][0]["dispute_uuid"]],
            "report_uuid": [site.report(record)[-36:]],
            "exclusion_uuid": [site.exclude("/a")[-36:]],
            "token_uuid": [site.create_child_token(name="spare").token_uuid],
            "instance_uuid": [target.fleet.instance().uuid],
        },
        "spared": [site.token_uuid, site.claim_uuid],
        "journal": str(tmp_path / "journal"),
    }
    url = target.portal.url
    done = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json", "--url", url),
            *("--checks", CHECKS, "--phases", PHASES, "--max-examples", EXAMPLES, "--seed", "1"),
            *("--max-redirects", "0", "--request-timeout", "60", "--suppress-health-check", "all"),
            *(
                "--generation-with-security-parameters",
                "false",
                "--generation-database",
                "none",
                "--no-shrink",
            ),
        ],
        cwd=tmp_path,
        env=fenced(url.rpartition(":")[2])
        | {"SCHEMATHESIS_HOOKS": "tests.processes.bad_input.hooks", "TEST_SCENE": json.dumps(scene)},
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0

    statuses = defaultdict(set)
    for line in (tmp_path / "journal").read_text().splitlines():
        operation, _, status = line.rpartition(" ")
        statuses[operation].add(int(status))
    paths = target.http.get("/openapi.json").json()["paths"]
    described = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert [operation for operation in described if not statuses[operation] - {401, 405}] == []
    assert site.get("/origins").is_success, "The run revoked its own token."
    never_succeeded = sorted(operation for operation in described if min(statuses[operation]) >= 300)
    print(*never_succeeded, sep="\n")
    assert len(never_succeeded) < len(described) / 3
