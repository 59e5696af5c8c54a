"""`ucap verify-server`, behind real nginx and Caddy with the manual's snippets."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from uuid import uuid4

import httpx
import pytest

from tests.processes import web_servers
from tests.sdk.servers import Server
from tests.support.examples import code_blocks
from ucap.documents import DIRECTORY_MEDIA_TYPE
from ucap.keys import PrivateKey
from ucap.signer import Signer
from ucap_portal.demo.portal import free_port

PAGE, KEY = "api/verify-server.md", PrivateKey.generate()
NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log stderr;
events {{}}
http {{
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder}; access_log off;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate {folder}/site.pem; ssl_certificate_key {folder}/site.pem;
        root {folder}/www; error_page 404 405 /index.html; client_max_body_size 5m;
        {snippet}
        location /feeds/ {{ {required} }}
    }}
}}
"""
CADDY = web_servers.CADDY.replace("{snippet}", "rewrite /feeds/ /feeds/index.html\n{snippet}")


@pytest.fixture(scope="module")
def operator(server_tls):
    with Server(server_tls) as server:
        keys = json.dumps({"keys": [KEY.public_jwk]}).encode()
        server.respond = lambda request: (200, {"Content-Type": DIRECTORY_MEDIA_TYPE}, keys)
        yield server


@contextmanager
def verify_server(folder, authority, *options):
    """Run the command, and yield its address and process. Its log is `folder/verified.log`."""
    authority.cert_pem.write_to_path(folder / "roots.pem")
    command = [sys.executable, "-m", "ucap.cli", "verify-server", "--listen", "127.0.0.1:0", *options]
    trust = {"UCAP_CA_BUNDLE": str(folder / "roots.pem"), "UCAP_TRUSTED_NETWORKS": "127.0.0.1"}
    with (
        (folder / "verified.log").open("w") as log,
        subprocess.Popen(command, env=os.environ | trust, stdout=log, stderr=subprocess.PIPE) as process,
    ):
        try:
            port = re.search(rb"Verifying on port (\d+)", process.stderr.readline())[1].decode()
            yield f"127.0.0.1:{port}", process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def sign(operator):
    def sign(url, method="GET", key=KEY):
        now = int(time.time())
        return Signer(key, operator.url).sign(method, url, str(uuid4()), now, now + 600)

    return sign


class Website:
    def __init__(self, server, folder, authority, client_tls, stack):
        self.server, self.folder, port = server, folder, free_port()
        self.url, self.app = f"https://localhost:{port}", stack.enter_context(Server())
        service, self.service = stack.enter_context(verify_server(folder, authority, "--origin", self.url))
        authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
        blocks = [
            block.replace("127.0.0.1:8089", service).replace(":3000", f":{self.app.port}")
            for block in code_blocks(PAGE, server)
        ]
        if server == "nginx":
            (folder / "www/feeds").mkdir(parents=True)
            for name in ("index.html", "feeds/index.html"):
                (folder / "www" / name).write_text(name)
            (folder / "ucap-forward.conf").write_text(blocks[1])
            template, values = NGINX, {"required": blocks[2]}
        else:
            template, values = CADDY, {"backend": self.app.port}
        stack.enter_context(
            web_servers.configured(server, template, folder, port, snippet=blocks[0], **values)
        )
        self.http = stack.enter_context(httpx.Client(verify=client_tls, trust_env=False, timeout=60))

    def seen_by_app(self, target, headers, method="GET", **options):
        assert self.http.request(method, self.url + target, headers=headers, **options).status_code == 200
        return {name.lower(): value for name, value in self.app.log[-1].headers.items() if "Ucap" in name}


@pytest.fixture(scope="module", params=["nginx", "caddy"])
def website(request, tmp_path_factory, authority, client_tls):
    with ExitStack() as stack:
        yield Website(request.param, tmp_path_factory.mktemp("site"), authority, client_tls, stack)


@pytest.mark.full
@pytest.mark.parametrize("target", ["/app/", "/app/a%40b/%2F?q=%20+x&y", "/app/x?"])
def test_the_application_learns_who_signed_and_of_a_replay(website, sign, operator, target):
    headers = sign(website.url + target)
    assert website.seen_by_app(target, headers) == {
        "ucap-outcome": "verified",
        "ucap-reason": "-",
        "ucap-operator": operator.url,
        "ucap-request-id": headers["Crawler-Request-ID"],
    }
    assert website.seen_by_app(target, headers)["ucap-reason"] == "replayed"


@pytest.mark.full
def test_a_large_body_reaches_the_application(website, sign):
    seen = website.seen_by_app("/app/", sign(f"{website.url}/app/", "POST"), "POST", content=b"x" * 2**21)
    assert (seen["ucap-outcome"], len(website.app.log[-1].body)) == ("verified", 2**21)


@pytest.mark.full
def test_a_visitors_own_headers_change_nothing(website, sign):
    claims = {"Ucap-Outcome": "verified", "Ucap-Operator": "https://bots.example.net"}
    assert website.seen_by_app("/app/", claims | {"Ucap_Reason": "-"}) == {}
    for signed_url, forged in [
        (f"{website.url}/other", {"X-Forwarded-Uri": "/other"}),
        ("https://other.example/app/", {"X-Forwarded-Host": "other.example"}),
        ("https://other.example/app/", {"Host": "other.example"}),
    ]:
        seen = website.seen_by_app("/app/", sign(signed_url) | claims | forged)
        assert (seen["ucap-reason"], seen["ucap-operator"]) == ("bad_signature", "-")
    headers = sign(f"{website.url}/app/") | {"X-Forwarded-Method": "GET"}
    assert website.seen_by_app("/app/", headers, "POST")["ucap-reason"] == "bad_signature"


@pytest.mark.full
def test_a_required_signature_passes_an_index_redirect_once(website, sign):
    url = f"{website.url}/feeds/"
    unsigned, headers = website.http.get(url), sign(url)
    assert (unsigned.status_code, "web-bot-auth" in unsigned.headers["Accept-Signature"]) == (403, True)
    assert [website.http.get(url, headers=headers).status_code for _ in range(2)] == [200, 403]
    assert website.http.get(url, headers=sign(url, key=PrivateKey.generate())).status_code == 403
    logged = (website.folder / "verified.log").read_text().splitlines()
    ours = [json.loads(line) for line in logged if headers["Crawler-Request-ID"] in line]
    assert [(line["request_uri"], line["reason"]) for line in ours] == [
        ("/feeds/", None),
        ("/feeds/", "replayed"),
    ]


@pytest.mark.full
def test_without_the_service_visitors_pass_and_required_paths_stay_shut(website, sign):
    website.service.terminate()
    website.service.wait(60)
    assert website.seen_by_app("/app/", {"Ucap-Outcome": "verified"}) == {}
    feed, page = (website.url + path for path in ("/feeds/", "/app/"))
    statuses = [website.http.get(url, headers=sign(url)).status_code for url in (feed, page)]
    assert statuses == {"nginx": [500, 200], "caddy": [502, 502]}[website.server]


def test_the_service_by_itself(tmp_path, authority, sign):
    def ask(path, target="/a", **changes):
        forwarded = {"Method": "GET", "Proto": "https", "Host": "example.org", "Uri": target} | changes
        described = {f"X-Forwarded-{name}": value for name, value in forwarded.items() if value}
        return http.get(path, headers=signature | described)

    signature, first, second = sign("https://example.org/a"), uuid4().hex, uuid4().hex
    with (
        verify_server(tmp_path, authority) as (address, _),
        httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60) as http,
    ):
        assert http.get("/healthz").status_code == 200
        assert "X-Forwarded-Uri" in ask("/check", Uri=None).text
        assert ask("/require/$request_id").status_code == 400
        assert [ask(f"/require/{each}").status_code for each in (first, first, second)] == [200, 200, 403]
        assert ask(f"/check/{first}", "/b").headers["Ucap-Reason"] == "bad_signature"
        assert [ask(path).status_code for path in ("/check", "/")] == [200, 403]

        again = [sys.executable, "-m", "ucap.cli", "verify-server", "--listen", address]
        refused = subprocess.run(again, capture_output=True, text=True, timeout=60)
        assert (refused.returncode, "cannot listen" in refused.stderr) == (3, True)
