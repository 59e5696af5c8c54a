"""HAProxy's log, as the real server writes it with the configuration in the docs."""

import socket
import ssl
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import httpx
import pytest
import trustme

from tests.processes.web_servers import web_server
from tests.support.waiting import eventually
from ucap.logs import LogReader

BOT = "Mozilla/5.0 (compatible; SearchBot/1.0; a|b)"
TARGET = "/caf%C3%A9/a?q=fish%26chips&sort=a+z"


@pytest.mark.full
def test_the_crawlers_lines_are_read_and_a_visitors_is_not(tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    authority, tls = trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "site.pem")
    authority.configure_trust(tls)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    request_id, log = str(uuid4()), []
    signed = {"Crawler-Request-ID": request_id, "Signature-Agent": 'sig1="https://bots.example"'}

    def has_all_lines():
        log.append(capfd.readouterr().out)
        return "".join(log).count(TARGET) == 4

    with web_server("haproxy", tmp_path, port, None), httpx.Client(verify=tls, trust_env=False) as client:
        for headers in (
            {"User-Agent": BOT, "X-Forwarded-For": "192.0.2.40", **signed},
            {"User-Agent": "Mozilla/5.0 Firefox/140.0"},
            {"User-Agent": BOT},
            {"User-Agent": BOT, "Crawler-Request-ID": "12345"},
        ):
            client.get(f"https://127.0.0.1:{port}{TARGET}", headers=headers)
        eventually(has_all_lines)
    (tmp_path / "access.log").write_text("".join(log))
    with (tmp_path / "access.log").open("rb") as file:
        entries = list(LogReader(file, user_agents=["SearchBot"], zone=UTC))
    assert [(each.request_uuid, each.malformed_id, each.source_ip, each.agents) for each in entries] == [
        (request_id, None, "192.0.2.40", ("https://bots.example",)),
        (None, None, "127.0.0.1", ()),
        (None, "12345", "127.0.0.1", ()),
    ]
    for entry in entries:
        assert (entry.method, entry.target, entry.status, entry.user_agent) == ("GET", TARGET, 200, BOT)
        assert abs(datetime.now(UTC) - entry.timestamp) < timedelta(minutes=30)
