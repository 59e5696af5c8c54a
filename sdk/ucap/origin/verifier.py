"""`Verifier`, the entry point for checking received requests."""

import hashlib
import logging
import math
import ssl
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ucap.documents import DIRECTORY_PATH
from ucap.fetch import Fetcher, Network
from ucap.origin.agents import Agent, AgentType, read_agent
from ucap.origin.bot_signature import BotSignature
from ucap.origin.directories import Directories
from ucap.origin.jwks import ALGORITHMS, PublicKey, read_keys
from ucap.origin.message import Headers, Message
from ucap.origin.public_url import PublicURL
from ucap.origin.replay import RecentKeys, ReplayStore
from ucap.origin.results import Outcome, Reason, Verification, VerificationError
from ucap.origin.signature import list_tagged_labels
from ucap.signatures import TAG

MAX_SIGNATURES = 3  # Each may cost a fetch.
# A signature that lasts longer than the day that Web Bot Auth advises was made to be reused, nonce and all.
STATIC_SECONDS = 86_400

UNSIGNED = Verification(Outcome.UNSIGNED, Reason.NO_SIGNATURE, "The request has no Web Bot Auth signature.")

logger = logging.getLogger("ucap")


class Verifier:
    """Says who signed a request. Thread-safe; keep one, since it remembers keys and request ids."""

    def __init__(
        self,
        *,
        directories: Mapping[str, Mapping[str, Any]] | None = None,
        public_origin: str | Iterable[str] = (),
        trusted_proxies: Iterable[Network] = (),
        detect_replays: bool | ReplayStore = True,
        trusted_networks: Iterable[Network] = (),
        ssl_context: ssl.SSLContext | None = None,
        nameservers: Sequence[tuple[str, int]] = (),
        clock_skew: float = 30.0,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._pinned = {
            _parse_pinned_operator(url): read_keys(jwks) for url, jwks in (directories or {}).items()
        }
        self._public_url = PublicURL(public_origin, trusted_proxies)
        self._replay_store = RecentKeys().add if detect_replays is True else detect_replays
        fetcher = Fetcher(nameservers=nameservers, trusted_networks=trusted_networks, ssl_context=ssl_context)
        self._directories = Directories(fetcher, clock)
        self._skew = clock_skew
        self._clock = clock

    def verify(self, method: str, url: str, headers: Headers, *, peer: str | None = None) -> Verification:
        """Verify a request, and return the result of its most informative signature.

        `url` holds the target undecoded. `peer` is the address that the connection came from.
        """
        return max(self.verify_all(method, url, headers, peer=peer), key=_rank, default=UNSIGNED)

    def verify_all(
        self, method: str, url: str, headers: Headers, *, peer: str | None = None
    ) -> list[Verification]:
        """Return a result for each signature, as when an agent and its remote browser both sign."""
        message = Message(method, url, headers)
        try:
            labels = list_tagged_labels(message, TAG)
        except VerificationError as error:
            return [error.result]
        if labels:
            message.url = self._public_url.resolve(message, peer)
        results = []
        own_keys: set[str] = set()
        for label in labels[:MAX_SIGNATURES]:
            try:
                results.append(self._check(BotSignature(message, label), own_keys))
            except VerificationError as error:
                results.append(error.result)
        return results

    def _check(self, signature: BotSignature, own_keys: set[str]) -> Verification:
        # All that can fail without a key comes first, so that it causes no fetch.
        now = self._clock()
        signature.check_time(now, self._skew)
        agent, request_uuid, base = signature.agent(), signature.request_uuid(), signature.base()
        if signature.algorithm not in (None, *ALGORITHMS):
            raise VerificationError(Reason.UNSUPPORTED, f"The algorithm is none of {', '.join(ALGORITHMS)}.")
        key = self._get_key(agent, signature.key_id, now)
        if signature.algorithm not in (None, key.algorithm):
            raise VerificationError(
                Reason.WRONG_ALGORITHM, f"The key is for {key.algorithm}, not {signature.algorithm}."
            )
        if not key.is_valid_signature(signature.value, base):
            raise VerificationError(
                Reason.BAD_SIGNATURE, "The signature does not match this method, URL and headers."
            )
        # The replay check comes last, or a forgery could use up a real request's id.
        lifetime = signature.expires - signature.created
        if unique_value := request_uuid or (lifetime <= STATIC_SECONDS and signature.nonce):
            self._consume_once(
                f"{agent.operator} {unique_value}", signature.expires + self._skew - now, own_keys
            )
        return Verification(
            Outcome.VERIFIED, operator=agent.operator, request_uuid=request_uuid, agent_type=agent.type
        )

    def _get_key(self, agent: Agent, key_id: str, now: float) -> PublicKey:
        pinned = self._pinned.get(agent.operator)
        key = self._directories.key(agent, key_id) if pinned is None else pinned.get(key_id)
        if key is None:
            raise VerificationError(
                Reason.UNKNOWN_KEY, f"{agent.operator} has no usable key with this keyid."
            )
        if pinned is None and key.is_test_key:
            raise VerificationError(
                Reason.TEST_KEY, "The key is a published test key, which anyone can sign with."
            )
        if not key.is_current(now, self._skew):
            raise VerificationError(
                Reason.KEY_NOT_CURRENT, f"By its nbf and exp, {agent.operator} does not use the key now."
            )
        return key

    def _consume_once(self, text: str, seconds: float, own_keys: set[str]) -> None:
        """Store a request id or nonce, and raise if an earlier request has used it.

        `own_keys` holds those of this request, whose signatures may share one.
        """
        if not self._replay_store:
            return
        replay_key = hashlib.blake2s(text.encode(), digest_size=16).hexdigest()
        try:
            is_new = replay_key in own_keys or self._replay_store(
                replay_key, min(math.ceil(seconds) + 1, STATIC_SECONDS)
            )
        except Exception:
            logger.exception("The store of seen requests failed.")
            raise VerificationError(Reason.REPLAY_UNCHECKED, "The store of seen requests failed.") from None
        if not is_new:
            raise VerificationError(
                Reason.REPLAYED, "The signature is right, but its request id or nonce was seen before."
            )
        own_keys.add(replay_key)


def _rank(result: Verification) -> tuple[bool, ...]:
    return bool(result.request_uuid), result.reason is Reason.REPLAYED, result.outcome is Outcome.VERIFIED


def _parse_pinned_operator(url: str) -> str:
    origin = url.removesuffix(DIRECTORY_PATH)
    if not (agent := read_agent(origin, AgentType.DIRECTORY) or read_agent(url, AgentType.JWKS_URI)):
        raise ValueError(f"Keys are pinned for an HTTPS URL, which {url!r} is not.")
    return agent.operator
