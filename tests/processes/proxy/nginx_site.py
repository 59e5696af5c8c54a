"""A site on real nginx, whose pages lead to /private by every means, and whose log holds each signature."""

import json
import socket
from contextlib import contextmanager

from tests.processes.web_servers import NGINX, configured
from ucap_portal.demo.portal import free_port

HOST = "shop.example"
HEADERS = ("crawler-request-id", "signature", "signature-input", "signature-agent", "user-agent")
ROUTES = """
    root {folder}/pages; access_log {folder}/access.log signed;
    types {{ text/html html; text/javascript js; text/css css; }}
    default_type text/html;
    absolute_redirect off;
    add_header Alt-Svc 'h3=":{port}"';
    location = /moved {{ return 302 /arrived; }}
    location = /moved-to-private {{ return 302 /private/redirect; }}
    location /many/ {{ return 200 "one of many"; }}
    location = /unanswered {{ proxy_pass http://127.0.0.1:{backend_port}; }}
    try_files $uri $uri/index.html /other.html =404;
"""
# Fetches an allowed and an excluded path, and gives both statuses.
PROBE = """
const probe = (name) =>
  Promise.all([`/from/${name}`, `/private/${name}`].map(async (path) => (await fetch(path)).status));
"""
PAGES = {
    "robots.txt": "User-agent: *\nDisallow: /basket\n",
    "other.html": "<h1>Another page</h1>",
    "style.css": "h1 { color: navy }",
    "index.html": """
        <link rel=stylesheet href=/style.css><h1>Home</h1>
        <a href=/about>a</a> <a href=/moved>b</a> <a href=/moved-to-private>c</a>
        <a href=/private/link>d</a> <a href=/basket>e</a>
        <form><input name=name><input name=email><input name=address></form>
    """,
    "frame.html": f"<script>{PROBE} probe('frame').then((seen) => parent.postMessage(seen))</script>",
    "dedicated.js": f"{PROBE} probe('dedicated').then((seen) => postMessage(seen));",
    "shared.js": f"{PROBE} onconnect = async (event) => event.ports[0].postMessage(await probe('shared'));",
    "service.js": f"""{PROBE}
        onmessage = async (event) => event.source.postMessage(await probe('service'));
        onfetch = (event) => event.respondWith(fetch(event.request));
    """,
    # The heading appears only when all has finished, and the recipe waits for it.
    "app.html": """
        <iframe src=/frame.html></iframe><iframe src=/private/frame></iframe><img src=/moved-to-private>
        <script>
        const message = (source) => new Promise((done) => (source.onmessage = (event) => done(event.data)));
        const udp = `127.0.0.1:${location.hash.slice(1)}`;
        async function tryWebRtc() {
          const peer = new RTCPeerConnection({ iceServers: [{ urls: `stun:${udp}` }] });
          peer.createDataChannel("");
          const ended = new Promise((done) => (peer.onicecandidate = (event) => event.candidate || done()));
          await peer.setLocalDescription();
          await ended;
        }
        navigator.serviceWorker.register("/service.js");
        navigator.serviceWorker.ready.then((registration) => registration.active.postMessage(""));
        const workers = [new Worker("/dedicated.js"), new SharedWorker("/shared.js").port];
        const sockets = ["socket", "private/socket"].map((path) => new WebSocket(`/${path}`));
        Promise.all([
          Promise.all([window, ...workers, navigator.serviceWorker].map(message)),
          ...sockets.map((socket) => new Promise((done) => (socket.onclose = done))),
          new WebTransport(`https://${udp}/`).ready.catch(() => {}),
          tryWebRtc(),
        ]).then(([seen]) => document.body.insertAdjacentHTML("beforeend", `<h1>${seen.join(" ")}</h1>`));
        </script>
    """,
}


class NginxSite:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.origin = f"https://{HOST}:{self.port}"

    @contextmanager
    def serving(self, authority):
        authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(self.folder / "site.pem")
        (self.folder / "pages").mkdir()
        for name, text in PAGES.items():
            (self.folder / "pages" / name).write_text(text)
        fields = {"method": "$request_method", "target": "$request_uri", "time": "$msec"}
        fields["protocol"] = "$server_protocol"
        fields |= {name: f"$http_{name.replace('-', '_')}" for name in HEADERS}
        # The format must be defined before the server that uses it.
        template = NGINX.replace("{snippet}", "").replace("server {{", "{snippet} server {{")
        template = template.replace(" ssl;", " ssl http2;")
        snippet = f"access_log off; log_format signed escape=json '{json.dumps(fields)}';"
        with socket.create_server(("127.0.0.1", 0)) as self._backend:
            self._backend.settimeout(120)
            routes = ROUTES.format(
                folder=self.folder, port=self.port, backend_port=self._backend.getsockname()[1]
            )
            with configured("nginx", template, self.folder, self.port, answer=routes, snippet=snippet):
                yield self

    def hold_request(self):
        """Wait for a request for /unanswered, and return a socket that holds it up until it is closed."""
        return self._backend.accept()[0]

    def read_log(self):
        whole_lines = (self.folder / "access.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines]
