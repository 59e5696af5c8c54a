"""Finds an operator's UCAP service from its origin."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from ucap.client import signed_documents
from ucap.client.cache import TTLCache
from ucap.client.errors import DiscoveryError
from ucap.client.models import Metadata
from ucap.documents import DIRECTORY_MEDIA_TYPE, DIRECTORY_PATH, METADATA_PATH, METADATA_TAG
from ucap.fetch import Fetched, Fetcher, FetchError
from ucap.freshness import get_fresh_seconds
from ucap.origin.agents import AgentType
from ucap.origin.jwks import PublicKey, read_keys
from ucap.origin.results import Outcome, Verification, VerificationError
from ucap.urls import InvalidURL, parse_target

DEFAULT_SECONDS = 300
LONGEST_SECONDS = 86_400

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")


@dataclass(frozen=True)
class Service:
    """An operator's UCAP service, as its metadata describes it."""

    operator: str
    """The origin that was asked. Credentials belong to it."""
    signs_as: str
    """The operator's name in `Signature-Agent`. It differs only in a local trial."""
    base: str
    authorization_endpoint: str
    delegated: bool
    """Whether the service is on another origin, which the operator's signature then vouches for."""
    metadata: Metadata
    fetcher: Fetcher = field(repr=False, compare=False)


class Discovery:
    """Finds services through a `Fetcher`, and caches them by HTTP's rules. Thread-safe."""

    def __init__(self, fetcher: Fetcher | None = None, *, clock: Callable[[], float] = time.time) -> None:
        self._fetcher = fetcher or Fetcher()
        self._clock = clock
        self._cache: TTLCache[Service] = TTLCache(clock)

    def discover(self, operator: str | Verification) -> Service:
        """Return an operator's service, or raise `DiscoveryError`.

        `operator` is a verified request or an origin that you chose. Never pass an unverified
        `Signature-Agent`.
        """
        origin = parse_operator(
            _get_verified_operator(operator) if isinstance(operator, Verification) else operator
        )
        if service := self._cache.get(origin):
            return service
        document = self.fetch(origin + METADATA_PATH, "application/json")
        service, trusted_until = self.read(origin, document)
        now = self._clock()
        fresh = get_fresh_seconds(document.headers, now, DEFAULT_SECONDS)
        self._cache.set(origin, service, min(fresh, LONGEST_SECONDS, trusted_until - now))
        return service

    def fetch(self, url: str, accept: str) -> Fetched:
        """Fetch one of the operator's documents, or raise `DiscoveryError`."""
        try:
            document = self._fetcher.fetch(url, headers={"Accept": accept})
        except FetchError as error:
            raise DiscoveryError(f"{url} could not be fetched. {error}") from error
        if document.status != 200:
            redirect = " Redirects are not followed." if 300 <= document.status < 400 else ""
            raise DiscoveryError(f"{url} answered {document.status}, not 200.{redirect}")
        return document

    def read(self, origin: str, document: Fetched) -> tuple[Service, float]:
        """Return the service that fetched metadata describes, and the time until which it can be trusted."""
        url = origin + METADATA_PATH
        try:
            metadata = msgspec.json.decode(document.body, type=Metadata)
        except (ValueError, RecursionError) as error:
            raise DiscoveryError(f"{url} is not UCAP metadata: {error}.") from None
        if metadata.ucap_version != "1":
            raise DiscoveryError(
                f"{url} is for UCAP version {metadata.ucap_version!r}, and this client for 1."
            )
        signs_as = parse_operator(metadata.operator or origin)
        if signs_as != origin and not (self._fetcher.local and origin.startswith("http://")):
            # Any site can publish another's name, so it is neither trusted nor followed.
            raise DiscoveryError(
                f"{url} says that it serves {signs_as}. If you mean that operator, ask for it."
            )
        base = self._clean_endpoint(metadata.verification_base, "verification_base")
        enrollment = self._clean_endpoint(
            metadata.authorization_endpoint or f"{base}/authorizations", "authorization_endpoint"
        )
        other_origins = {get_origin(base), get_origin(enrollment)} - {origin}
        trusted_until = float("inf")
        if other_origins:
            try:
                expiries = signed_documents.verify_document(
                    document, signs_as, METADATA_TAG, self.fetch_keys(origin), self._clock()
                )
            except (VerificationError, DiscoveryError) as error:
                raise DiscoveryError(
                    f"{url} names a service at {min(other_origins)}, "
                    f"but the operator's keys do not vouch for it. {error}"
                ) from None
            trusted_until = max(expiries.values())
        return Service(
            origin, signs_as, base, enrollment, bool(other_origins), metadata, self._fetcher
        ), trusted_until

    def fetch_keys(self, origin: str) -> dict[str, PublicKey]:
        document = self.fetch(origin + DIRECTORY_PATH, DIRECTORY_MEDIA_TYPE)
        try:
            return read_keys(msgspec.json.decode(document.body))
        except (ValueError, RecursionError):
            raise DiscoveryError(f"{origin}{DIRECTORY_PATH} is not a JSON Web Key Set.") from None

    def _clean_endpoint(self, text: str, name: str) -> str:
        try:
            url = parse_target(text).url
        except InvalidURL as error:
            raise DiscoveryError(f"The metadata's {name} is wrong. {error}") from None
        if "?" in url or not (url.startswith("https://") or self._fetcher.local):
            raise DiscoveryError(f"The metadata's {name} must be an HTTPS URL without a query.")
        return url.rstrip("/")


def parse_operator(text: str) -> str:
    """Return an operator's origin, typed with or without `https://`, quotes or a well-known path."""
    url = with_scheme(text.strip().strip('"')).removesuffix(METADATA_PATH).removesuffix(DIRECTORY_PATH)
    try:
        if parse_target(url).request_target == "/":
            return get_origin(url)
    except InvalidURL:
        pass
    raise DiscoveryError(f"An operator is an origin, such as https://bots.example.net. {text!r} is not.")


def with_scheme(text: str) -> str:
    """Add `https://` to text that has no scheme."""
    return text if _SCHEME.match(text) else f"https://{text}"


def get_origin(url: str) -> str:
    """Return a URL's origin. Unlike in `Target.origin`, plain HTTP on port 80 differs from HTTPS."""
    target = parse_target(url)
    return f"{target.url.partition(':')[0]}:{target.origin.partition(':')[2]}"


def _get_verified_operator(result: Verification) -> str:
    if result.outcome is not Outcome.VERIFIED or not result.operator:
        raise DiscoveryError("The request is not verified, so it names no operator.")
    if result.agent_type is not AgentType.DIRECTORY:
        raise DiscoveryError(f"The keys at {result.operator} speak only for that path, not for its origin.")
    return result.operator
