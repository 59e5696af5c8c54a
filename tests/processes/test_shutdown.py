"""Stopping an embedded portal while its worker is busy."""

import socket
import subprocess
from contextlib import suppress

import httpx
import pytest

from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal

pytestmark = pytest.mark.full


def test_stopping_during_a_slow_task_logs_no_crash(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent_mail_server, NameServer() as dns:
        silent_mail_server.settimeout(60)
        mail_url = f"smtp://127.0.0.1:{silent_mail_server.getsockname()[1]}"
        portal = Portal(tmp_path, UCAP_DNS_RESOLVERS=dns.address, UCAP_EMAIL_URL=mail_url)
        with portal.serving() as server:
            body = {"origin": "https://example.org", "contact_email": "admin@example.org", "method": "dns"}
            url = f"{portal.url}/ucap/v1/authorizations"
            httpx.post(url, json=body, trust_env=False, timeout=60).raise_for_status()
            with silent_mail_server.accept()[0]:
                server.terminate()
                # Keep the mail task running while more periodic jobs fall due.
                with suppress(subprocess.TimeoutExpired):
                    server.wait(3)
            server.wait(60)
    assert "CRITICAL" not in portal.log.read_text()
