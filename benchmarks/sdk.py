"""The SDK's hot paths, in one process."""

import io
import json
import random
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import apachelogs
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from http_message_signatures import HTTPMessageSigner, HTTPMessageVerifier, algorithms
from http_message_signatures.resolvers import MappingKeyResolver
from protego import Protego

from benchmarks.harness import Trial, race, repeat
from tests.sdk.fleet import OPERATOR, TOKEN, Fleet
from ucap import Crawler, Verifier
from ucap.keys import PrivateKey, b64url_encode
from ucap.logs import LogReader
from ucap.scopes import PolicySet, Scope, ScopeType
from ucap.signatures import UCAP_COMPONENTS
from ucap.signer import Signer
from ucap.urls import parse_target

CALLS = 2000
ROUNDS = 5
URL = "https://www.example.org/articles/2026/how-crawlers-work?page=2"
LOG_BYTES = 20_000_000

KEY = PrivateKey.generate()
SIGNER = Signer(KEY, OPERATOR)
_peer_key = Ed25519PrivateKey.from_private_bytes(KEY.seed)
PEER_OPTIONS = {
    "signature_algorithm": algorithms.ED25519,
    "key_resolver": MappingKeyResolver(
        public_keys={KEY.key_id: _peer_key.public_key()}, private_keys={KEY.key_id: _peer_key}
    ),
}
PEER_SIGNER = HTTPMessageSigner(**PEER_OPTIONS)
PYPI, NPM = "PyPI http-message-signatures", "npm web-bot-auth"


def run() -> None:
    with _npm_peer() as node:
        race(
            "Sign",
            "requests",
            {"ucap": repeat(CALLS, _sign), PYPI: repeat(CALLS, _peer_sign), NPM: node("sign")},
        )
        _verify(node("verify"))
    _prepare()
    _match()
    _read_log()


def _sign(seconds: int = 60) -> dict[str, str]:
    now = int(time.time())
    return SIGNER.sign("GET", URL, str(uuid4()), now, now + seconds)


def _peer_sign() -> None:
    headers = {"Signature-Agent": f'sig1="{OPERATOR}"', "Crawler-Request-ID": str(uuid4())}
    PEER_SIGNER.sign(
        SimpleNamespace(method="GET", url=URL, headers=headers),
        key_id=KEY.key_id,
        tag="web-bot-auth",
        expires=datetime.now(UTC) + timedelta(minutes=1),
        covered_component_ids=[*(f'"{name}"' for name in UCAP_COMPONENTS), '"signature-agent";key="sig1"'],
    )


def _verify(npm: Trial) -> None:
    # Each has its own id, since a replay is refused, and its own Signature-Input, which defeats our cache.
    signed = [_sign(60 + number) for number in range((1 + ROUNDS) * CALLS)]
    ours, theirs = iter(signed), iter(signed)
    verifier = Verifier(directories={OPERATOR: {"keys": [KEY.public_jwk]}})
    peer = HTTPMessageVerifier(**PEER_OPTIONS)

    def verify() -> None:
        assert verifier.verify("GET", URL, next(ours)).request_uuid

    def peer_verify() -> None:
        assert peer.verify(SimpleNamespace(method="GET", url=URL, headers=next(theirs)))

    race(
        "Verify, key cached",
        "requests",
        {"ucap": repeat(CALLS, verify), PYPI: repeat(CALLS, peer_verify), NPM: npm},
        ROUNDS,
    )


def _prepare() -> None:
    with Fleet() as fleet, tempfile.TemporaryDirectory() as spool:
        fleet.page_size, fleet.poll_after = 10_000, 1
        for number in range(100_000):
            fleet.exclude(f"https://site{number}.example", "/private")
        with Crawler(fleet.url, TOKEN, spool_dir=spool) as crawler:
            ours = repeat(CALLS, lambda: crawler.prepare("GET", URL).finish(status=200))
            rivals = {"ucap": ours, f"{PYPI}, signing only": repeat(CALLS, _peer_sign)}
            race("Crawler.prepare and finish, with the spool and 100,000 policies", "requests", rivals)


def _match() -> None:
    tracemalloc.start()
    policies = PolicySet()
    for number in range(1_000_000):
        policies.add(number, Scope(ScopeType.PATH_PREFIX, f"https://www.site{number}.example", "/private"))
    megabytes = tracemalloc.get_traced_memory()[0] / 1e6
    tracemalloc.stop()
    robots = Protego.parse(
        "User-agent: *\n" + "".join(f"Disallow: /private/{number}\n" for number in range(100))
    )

    def url() -> str:
        return f"https://www.site{random.randrange(2_000_000)}.example/articles/2026/how-crawlers-work"

    rivals = {
        "ucap": repeat(CALLS, lambda: policies.covers(parse_target(url()))),
        "Protego, with 100 rules": repeat(CALLS, lambda: robots.can_fetch(url(), "ExampleBot")),
    }
    race(f"Match a URL among 1,000,000 policies, which take {megabytes:.0f} MB", "URLs", rivals)


def _read_log() -> None:
    log, lines = io.BytesIO(), 0
    while log.tell() < LOG_BYTES:
        agent, request_id = (
            ("ExampleBot/1.0", uuid4())
            if lines % 20 == 0
            else ("Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0", "-")
        )
        when = f"09/Oct/2026:{lines // 36_000 % 24:02}:{lines // 600 % 60:02}:{lines // 10 % 60:02} +0000"
        request = f"GET /articles/{random.randrange(10**6)} HTTP/1.1"
        log.write(
            f'192.0.2.{lines % 250} - - [{when}] "{request}" 200 2048 "-" "{agent}" "{request_id}"\n'.encode()
        )
        lines += 1
    expected, parser = (
        -(-lines // 20),
        apachelogs.LogParser(apachelogs.COMBINED + ' "%{Crawler-Request-ID}i"'),
    )

    def ours() -> int:
        assert sum(1 for _ in LogReader(io.BytesIO(log.getvalue()))) == expected
        return lines

    def peer() -> int:
        entries = parser.parse_lines(io.StringIO(log.getvalue().decode()))
        assert sum(1 for entry in entries if entry.headers_in["Crawler-Request-ID"]) == expected
        return lines

    race(
        f"Read a {LOG_BYTES // 10**6} MB combined log, 5% ours",
        "lines",
        {"ucap": ours, "PyPI apachelogs": peer},
        3,
    )


@contextmanager
def _npm_peer() -> Iterator:
    """Yields a maker of trials, each of which has one Node process do the work."""
    with tempfile.TemporaryDirectory() as folder:
        install = [
            "npm",
            "install",
            "--ignore-scripts",
            "--no-audit",
            "--prefix",
            folder,
            "web-bot-auth@0.1.3",
        ]
        subprocess.run(install, check=True, capture_output=True)
        given = {
            "url": URL,
            "operator": OPERATOR,
            "jwk": KEY.public_jwk,
            "d": b64url_encode(KEY.seed),
            "calls": CALLS,
        }
        script = Path(__file__).with_name("npm_peer.mjs").read_text()
        command = ["node", "--input-type=module", "--eval", script, json.dumps(given)]
        with subprocess.Popen(
            command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as node:

            def ask(work: str) -> int:
                print(work, file=node.stdin, flush=True)
                return int(node.stdout.readline())

            yield lambda work: lambda: ask(work)
