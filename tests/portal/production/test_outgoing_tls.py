"""Mail, Redis and PostgreSQL over TLS, with a private certificate authority in `UCAP_CA_BUNDLE`."""

import shutil
import ssl
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import trustme
from aiosmtpd.controller import Controller
from django.test import override_settings

from apps.core.mail import outbox
from tests.portal import world
from tests.processes.web_servers import await_port
from tests.support.mailbox import Mailbox
from tests.support.services import Service, create_database, find_program, postgresql_server
from ucap_portal.demo.portal import Portal, free_port

TRY_EACH_CLIENT = """
from apps.core import rate_limits
from apps.core.jobs import heartbeats
from ucap_portal.celery import app
def connects(attempt):
    try:
        attempt()
    except Exception as error:
        assert "certificate" in str(error).lower(), error
        return False
    return True
print(
    connects(lambda: app.connection_for_write().ensure_connection(max_retries=0)),
    connects(lambda: rate_limits.get_storage().get("key")),
    connects(heartbeats.last_finished),
)
"""


@pytest.fixture(params=["good", "another authority", "another host"])
def certificate(request, authority):
    issuer = trustme.CA() if request.param == "another authority" else authority
    issued = issuer.issue_cert("other.example" if request.param == "another host" else "127.0.0.1")
    issued.is_good = request.param == "good"
    return issued


@contextmanager
def portal_and_pem(authority, certificate):
    # PostgreSQL drops root, and must be able to read its key.
    with tempfile.TemporaryDirectory(prefix="ucap tls+") as name:
        (folder := Path(name)).chmod(0o755)
        authority.cert_pem.write_to_path(folder / "roots.pem")
        certificate.private_key_and_cert_chain_pem.write_to_path(pem := folder / "server.pem")
        pem.chmod(0o600)
        yield Portal(folder, UCAP_CA_BUNDLE=str(folder / "roots.pem")), pem


@pytest.mark.parametrize("mode", ["starttls", "implicit"])
def test_mail_goes_only_to_a_server_with_a_good_certificate(paused, certificate, mode):
    context, inbox = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), Mailbox()
    certificate.configure_cert(context)
    tls = {"tls_context" if mode == "starttls" else "ssl_context": context}
    server = Controller(inbox, hostname="127.0.0.1", port=free_port(), server_hostname="localhost", **tls)
    client = {"EMAIL_USE_TLS" if mode == "starttls" else "EMAIL_USE_SSL": True}
    with ExitStack() as stack, override_settings(EMAIL_PORT=server.port, **client):
        server.start()
        stack.callback(server.stop)
        outbox.send("admin@example.org", "database_restored")
        world.run_job(outbox.deliver)
    assert bool(inbox.messages) == certificate.is_good


@pytest.mark.full
def test_every_client_of_redis_checks_the_certificate(authority, certificate):
    with portal_and_pem(authority, certificate) as (portal, pem):
        port = free_port()
        address = ["--bind", "127.0.0.1", "--port", "0", "--tls-port", str(port), "--save", ""]
        tls = ["--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no"]
        portal.settings["UCAP_REDIS_URL"] = f"rediss://127.0.0.1:{port}/0"
        with Service([find_program("redis-server"), *address, *tls]):
            await_port(port)
            said = portal.command("shell", "--command", TRY_EACH_CLIENT)
    assert said.split() == [str(certificate.is_good)] * 3


@pytest.mark.full
def test_postgresql_is_verified_against_the_bundle(authority):
    with portal_and_pem(authority, authority.issue_cert("127.0.0.1")) as (portal, pem):
        if pem.owner() == "root":
            shutil.chown(pem, "nobody")
        with postgresql_server("--ssl=on", f"--ssl-cert-file={pem}", f"--ssl-key-file={pem}") as server:
            portal.settings["UCAP_SECRET_KEY"] = "s" * 32
            portal.settings["UCAP_DATABASE_URL"] = f"{create_database(server)}?sslmode=verify-full"
            script = "from django.db import connection as c; print(c.cursor().connection.pgconn.ssl_in_use)"
            assert portal.command("shell", "--command", script) == "True"
