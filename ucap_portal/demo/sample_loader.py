"""Loads the sample month into the demo's portal, and prints how to sign in."""

import subprocess
import sys
from pathlib import Path

import msgspec

from ucap_portal.demo.helpers import expect
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal

FOLDER_PREFIX = "ucap-demo-"


class SampleDetails(msgspec.Struct):
    password: str
    site_administrator: str
    staff: str
    authenticator_key: str
    recovery_codes: list[str]
    # The TXT values that keep the sample's sites proved, by name.
    proofs: dict[str, list[str]]
    access_log: str


def add_sample(portal: Portal, dns: NameServer) -> SampleDetails:
    command = [sys.executable, "-m", "ucap_portal.sample"]
    environment = portal.environment | {"DJANGO_SETTINGS_MODULE": "ucap_portal.settings"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)  # noqa: S603
    expect(not done.returncode, f"the sample to load, not {done.stderr}")
    sample = msgspec.json.decode(done.stdout, type=SampleDetails)
    for name, values in sample.proofs.items():
        dns.publish(name, "TXT", *values)
    return sample


def print_instructions(portal: Portal, sample: SampleDetails, folder: Path, token: str) -> None:
    log = folder / "access.log"
    log.write_text(sample.access_log)
    print(
        f"""
The portal is open at {portal.url}/bot

As a site's administrator: {portal.url}/portal
    email     {sample.site_administrator}
    password  {sample.password}
    a log to upload under "Check my log": {log}

As the operator's staff: {portal.url}/staff/
    email     {sample.staff}
    password  {sample.password}
    code      any of these, once each: {" ".join(sample.recovery_codes[:3])}
              or from an authenticator app, with the key {sample.authenticator_key}

As a program:
    curl -H 'Authorization: Bearer {token}' {portal.url}/ucap/v1/requests

Mail goes to {portal.log}
Press Ctrl-C to stop the portal and delete its data.""",
        flush=True,
    )
