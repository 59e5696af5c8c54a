"""The SDK's hot paths, in one process."""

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

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from http_message_signatures import HTTPMessageSigner, HTTPMessageVerifier, algorithms
from http_message_signatures.resolvers import MappingKeyResolver

from benchmarks import sdk_adapters, sdk_logs
from benchmarks.harness import Trial, race, repeat
from tests.sdk.fleet import OPERATOR, TOKEN, Fleet
from ucap import Crawler, Verifier
from ucap.keys import PrivateKey, b64url_encode
from ucap.scopes import PolicySet, Scope, ScopeType
from ucap.signatures import UCAP_COMPONENTS
from ucap.signer import Signer
from ucap.urls import parse_target

CALLS = 2000
ROUNDS = 5
URL = "https://www.example.org/articles/2026/how-crawlers-work?page=2"
POLICIES = 1_000_000
URLS = 20_000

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
    _check_before_sending()
    sdk_logs.run()
    sdk_adapters.run()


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


def _check_before_sending() -> None:
    """Time the exclusion check. It has no peer, since no other library matches URLs of many sites."""
    tracemalloc.start()
    policies = PolicySet()
    for number in range(POLICIES):
        kind = {0: ScopeType.DOMAIN, 1: ScopeType.ORIGIN}.get(number % 10, ScopeType.PATH_PREFIX)
        path = f"/private/{number % 100}" if kind is ScopeType.PATH_PREFIX else ""
        policies.add(number, Scope(kind, f"https://www.site{number}.example", path))
    megabytes = tracemalloc.get_traced_memory()[0] / 1e6
    tracemalloc.stop()

    def make_url(is_excluded: bool) -> str:
        """Return a random URL. Half of those that are allowed are on a site that has a policy."""
        number = random.randrange(POLICIES // 10) * 10 + random.randrange(2, 10)
        if is_excluded:
            return f"https://www.site{number}.example/private/{number % 100}/how-crawlers-work"
        number += random.choice((0, POLICIES))
        return f"https://www.site{number}.example/articles/2026/how-crawlers-work"

    # Each round has new URLs, so that the processor's cache does not hold the policies that they need.
    rounds = [[make_url(index % 10 == 0) for index in range(URLS)] for _ in range(1 + ROUNDS)]

    def check_urls() -> int:
        assert sum(policies.covers(parse_target(url)) for url in rounds.pop()) == URLS // 10
        return URLS

    title = f"Check a URL against {POLICIES:,} policies, which take {megabytes:.0f} MB; a tenth excluded"
    race(title, "URLs", {"ucap": check_urls}, ROUNDS)


@contextmanager
def _npm_peer() -> Iterator:
    """Start one Node process, and yield a function that makes a trial of the work that it names."""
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
