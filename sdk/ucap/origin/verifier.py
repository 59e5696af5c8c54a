"""The website's one entry point."""

import ssl
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ucap.fetch import Fetcher, Network
from ucap.origin.bot_signature import BotSignature, agent_origin
from ucap.origin.directories import Directories
from ucap.origin.jwks import PublicKey, read_keys
from ucap.origin.message import Headers, Message
from ucap.origin.results import Outcome, Reason, Refusal, Verification
from ucap.origin.signature import tagged_labels
from ucap.signatures import TAG

MAX_SIGNATURES = 3  # Each may cost a fetch.

_UNSIGNED = Verification(Outcome.UNSIGNED, Reason.NO_SIGNATURE, "The request has no Web Bot Auth signature.")


class Verifier:
    """Says who signed a request. Thread-safe; keep one, since it caches key directories."""

    def __init__(
        self,
        *,
        directories: Mapping[str, Mapping[str, Any]] | None = None,
        trusted_networks: Iterable[Network] = (),
        ssl_context: ssl.SSLContext | None = None,
        nameservers: Sequence[tuple[str, int]] = (),
        clock_skew: float = 30.0,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._pinned: dict[str, dict[str, PublicKey]] = {}
        for url, jwks in (directories or {}).items():
            if not (origin := agent_origin(url)):
                raise ValueError(f"Keys are pinned for an HTTPS origin, which {url!r} is not.")
            self._pinned[origin] = read_keys(jwks)
        fetcher = Fetcher(nameservers=nameservers, trusted_networks=trusted_networks, ssl_context=ssl_context)
        self._directories = Directories(fetcher, clock)
        self._skew = clock_skew
        self._clock = clock

    def verify(self, method: str, url: str, headers: Headers) -> Verification:
        """`url` is the one that the client asked for: its scheme, its host, and the target undecoded."""
        message = Message(method, url, headers)
        try:
            labels = tagged_labels(message, TAG)
        except Refusal as refusal:
            return refusal.result
        results = []
        for label in labels[:MAX_SIGNATURES]:
            try:
                result = self._check(BotSignature(message, label))
            except Refusal as refusal:
                result = refusal.result
            if result.request_uuid:
                return result
            results.append(result)
        return max(results, key=lambda result: result.outcome is Outcome.VERIFIED, default=_UNSIGNED)

    def _check(self, signature: BotSignature) -> Verification:
        # All that can fail without a key comes first, so that it causes no fetch.
        now = self._clock()
        if signature.created > now + self._skew:
            raise Refusal(
                Reason.NOT_YET_VALID, f"The signature is dated {signature.created - now:.0f} s ahead."
            )
        if signature.expires < now - self._skew:
            raise Refusal(Reason.EXPIRED, f"The signature expired {now - signature.expires:.0f} s ago.")
        operator, request_uuid, base = signature.operator(), signature.request_uuid(), signature.base()
        if signature.algorithm not in (None, "ed25519"):
            raise Refusal(Reason.UNSUPPORTED, "Only Ed25519 signatures are supported.")

        if operator in self._pinned:
            key = self._pinned[operator].get(signature.key_id)
        else:
            key = self._directories.key(operator, signature.key_id)
        if key is None or not key.is_current(now, self._skew):
            raise Refusal(Reason.UNKNOWN_KEY, f"{operator} has no current Ed25519 key with this keyid.")
        if not key.verifies(signature.value, base):
            raise Refusal(Reason.BAD_SIGNATURE, "The signature does not match this method, URL and headers.")
        return Verification(Outcome.VERIFIED, operator=operator, request_uuid=request_uuid)
