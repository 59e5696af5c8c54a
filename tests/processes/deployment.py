"""What `docker/` describes, as plain processes. Only the addresses differ."""

import os
import re
import signal
import ssl
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import trustme
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.processes.web_servers import await_port
from tests.support import citus
from tests.support.clients import Client
from tests.support.examples import block_with
from tests.support.mailbox import Mailbox
from tests.support.services import Service, create_database, find_program, postgresql_server
from tests.support.waiting import eventually
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal, free_port

DOCKER = Path(__file__).parents[2] / "docker"
# For a busy machine.
PATIENCE = 120


def documented_settings(folder):
    subprocess.run(block_with("operators/README.md", "cat > .env"), shell=True, cwd=folder, check=True)
    return dict(line.split("=", 1) for line in (folder / ".env").read_text().splitlines())


def compose_services(variables):
    text = re.sub(
        r"\$\{(\w+):\?[^}]*}", lambda name: variables[name[1]], (DOCKER / "compose.yaml").read_text()
    )
    return yaml.safe_load(text)["services"]


def replaced(text, replacements):
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    return text


def samples(text):
    """Metrics as (name, labels, value)."""
    return [sample[:3] for family in text_string_to_metric_families(text) for sample in family.samples]


class Deployment:
    def __init__(self, stack, on_citus, **settings):
        self._stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ucap-deployment-")))
        # The proxy's workers drop root.
        self.folder.chmod(0o755)
        self.dns, self.mailbox = stack.enter_context(NameServer()), stack.enter_context(Mailbox())
        self.authority, self.tls = trustme.CA(), ssl.create_default_context()
        self.authority.configure_trust(self.tls)
        self.roots = self.folder / "roots.pem"
        self.authority.cert_pem.write_to_path(self.roots)
        self.port, self.log = free_port(), self.folder / "portal.log"
        self.url = f"https://localhost:{self.port}"
        self.settings = documented_settings(self.folder) | {
            "UCAP_BASE_URL": self.url,
            "UCAP_EMAIL_URL": self.mailbox.url,
            "UCAP_DNS_RESOLVERS": self.dns.address,
            "UCAP_CA_BUNDLE": str(self.roots),
            **settings,
        }
        self.services = compose_services(self.settings)

        if on_citus:
            cluster = stack.enter_context(citus.cluster())
            self.postgresql, self.worker_nodes = cluster.coordinator, cluster.workers
        else:
            options = self.services["postgresql"]["command"][1:]
            self.postgresql = stack.enter_context(postgresql_server(*options, "-c", "fsync=off"))
            self.worker_nodes = []
            create_database(self.postgresql, "ucap")
        self._redis_port = free_port()
        address = ["--bind", "127.0.0.1", "--port", str(self._redis_port)]
        name, *options = self.services["redis"]["command"]
        self.redis = stack.enter_context(Service([find_program(name), *options, *address]))
        await_port(self._redis_port)
        if on_citus:
            self.portal().command("records", "distribute", "--shards", str(citus.TEST_SHARDS))
        self.http = stack.enter_context(
            httpx.Client(base_url=self.url, verify=self.tls, trust_env=False, timeout=PATIENCE)
        )
        self.stranger = Client(self.http)

    def portal(self, service="worker", **settings):
        """Runs commands with a service's settings."""
        own = dict(self.services[service]["environment"], UCAP_TRUSTED_PROXIES="127.0.0.1")
        for name, inside, port in (
            ("UCAP_DATABASE_URL", "@postgresql:5432", self.postgresql.port),
            ("UCAP_REDIS_URL", "@redis:6379", self._redis_port),
        ):
            own[name] = replaced(own[name], {inside: f"@127.0.0.1:{port}"})
        portal = Portal(self.folder, **self.settings | own | settings)
        portal.settings |= {
            "TMPDIR": str(self.folder),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        return portal

    def start(self, service, *options, **settings):
        """Does not wait for it."""
        portal = self.portal(service, **settings)
        command = [word.replace("0.0.0.0:8000", portal.bind) for word in self.services[service]["command"]]
        log = self._stack.enter_context(self.log.open("ab"))
        node = Service([*command, *options], env=portal.environment, stdout=log, stderr=log)
        node.portal = portal
        return self._stack.enter_context(node)

    def is_ready(self, node):
        with suppress(httpx.TransportError):
            return self.http.get(f"{node.portal.url}/readyz").is_success

    def await_ready(self, *nodes):
        def are_ready():
            assert all(node.process.poll() is None for node in nodes), self.log.read_text()
            return all(map(self.is_ready, nodes))

        eventually(are_ready, timeout=PATIENCE, interval=0.2)

    def start_proxy(self, replacements):
        prefix = self.folder / "proxy"
        (prefix / "tls").mkdir(parents=True)
        certificate = self.authority.issue_cert("localhost")
        certificate.cert_chain_pems[0].write_to_path(prefix / "tls/fullchain.pem")
        certificate.private_key_pem.write_to_path(prefix / "tls/privkey.pem")
        addresses = {"listen 443": f"listen 127.0.0.1:{self.port}", "127.0.0.11": self.dns.address}
        config = replaced((DOCKER / "nginx.conf").read_text(), addresses | replacements)
        (prefix / "nginx.conf").write_text(config)
        name, *options = self.services["proxy"]["command"]
        options = [{"/tmp": prefix, "/etc/ucap/nginx.conf": prefix / "nginx.conf"}.get(o, o) for o in options]
        self.proxy_log = self.folder / "proxy.log"
        log = self._stack.enter_context(self.proxy_log.open("ab"))
        self.proxy = self._stack.enter_context(
            Service([find_program(name), "-e", "stderr", *options], signal.SIGTERM, stdout=log, stderr=log)
        )
        await_port(self.port)

    def metrics(self, node):
        headers = {"Authorization": f"Bearer {self.settings['UCAP_METRICS_TOKEN']}"}
        reply = self.http.get(f"{node.portal.url}/metrics", headers=headers | {"Connection": "close"})
        return samples(reply.raise_for_status().text)

    def gauge(self, node, name):
        return next(value for found, _, value in self.metrics(node) if found == name)


@contextmanager
def deployed(on_citus=False, **settings):
    """With PostgreSQL and Redis running, and no node yet."""
    with ExitStack() as stack:
        yield Deployment(stack, on_citus, **settings)
