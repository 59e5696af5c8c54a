"""From an operator's identity to its UCAP service."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from ucap.client import binding
from ucap.client.errors import DiscoveryError
from ucap.client.memory import Memory
from ucap.client.models import Metadata
from ucap.documents import DIRECTORY_MEDIA_TYPE, DIRECTORY_PATH, METADATA_PATH, METADATA_TAG
from ucap.fetch import Fetched, Fetcher, FetchError
from ucap.freshness import fresh_seconds
from ucap.origin.agents import AgentType
from ucap.origin.jwks import PublicKey, read_keys
from ucap.origin.results import Outcome, Refusal, Verification
from ucap.urls import InvalidURL, parse_target

DEFAULT_SECONDS = 300
LONGEST_SECONDS = 86_400

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")


@dataclass(frozen=True)
class Service:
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
    """Finds services through the guarded fetcher, and remembers them by HTTP's rules. Thread-safe."""

    def __init__(self, fetcher: Fetcher | None = None, *, clock: Callable[[], float] = time.time) -> None:
        self._fetcher = fetcher or Fetcher()
        self._clock = clock
        self._known: Memory[Service] = Memory(clock)

    def discover(self, operator: str | Verification) -> Service:
        """`operator` is a verified request, or an origin that you chose: never a request's own claim."""
        origin = operator_origin(_proven(operator) if isinstance(operator, Verification) else operator)
        if service := self._known.get(origin):
            return service
        document = self.fetch(origin + METADATA_PATH, "application/json")
        service, trusted_until = self.read(origin, document)
        now = self._clock()
        fresh = fresh_seconds(document.headers, now, DEFAULT_SECONDS)
        self._known.put(origin, service, min(fresh, LONGEST_SECONDS, trusted_until - now))
        return service

    def fetch(self, url: str, accept: str) -> Fetched:
        try:
            document = self._fetcher.fetch(url, headers={"Accept": accept})
        except FetchError as error:
            raise DiscoveryError(f"{url} could not be fetched. {error}") from error
        if document.status != 200:
            redirect = " Redirects are not followed." if 300 <= document.status < 400 else ""
            raise DiscoveryError(f"{url} answered {document.status}, not 200.{redirect}")
        return document

    def read(self, origin: str, document: Fetched) -> tuple[Service, float]:
        """The service that fetched metadata describes, and until when its signature vouches for that."""
        url = origin + METADATA_PATH
        try:
            metadata = msgspec.json.decode(document.body, type=Metadata)
        except (ValueError, RecursionError) as error:
            raise DiscoveryError(f"{url} is not UCAP metadata: {error}.") from None
        if metadata.ucap_version != "1":
            raise DiscoveryError(
                f"{url} is for UCAP version {metadata.ucap_version!r}, and this client for 1."
            )
        signs_as = operator_origin(metadata.operator or origin)
        if signs_as != origin and not (self._fetcher.local and origin.startswith("http://")):
            # Any site can publish another's name, so it is neither believed nor followed.
            raise DiscoveryError(
                f"{url} says that it serves {signs_as}. If you mean that operator, ask for it."
            )
        base = self._endpoint(metadata.verification_base, "verification_base")
        enrollment = self._endpoint(
            metadata.authorization_endpoint or f"{base}/authorizations", "authorization_endpoint"
        )
        elsewhere = {origin_of(base), origin_of(enrollment)} - {origin}
        trusted_until = float("inf")
        if elsewhere:
            try:
                good = binding.signers(document, signs_as, METADATA_TAG, self.keys(origin), self._clock())
            except (Refusal, DiscoveryError) as error:
                raise DiscoveryError(
                    f"{url} names a service at {min(elsewhere)}, "
                    f"but the operator's keys do not vouch for it. {error}"
                ) from None
            trusted_until = max(good.values())
        return Service(
            origin, signs_as, base, enrollment, bool(elsewhere), metadata, self._fetcher
        ), trusted_until

    def keys(self, origin: str) -> dict[str, PublicKey]:
        document = self.fetch(origin + DIRECTORY_PATH, DIRECTORY_MEDIA_TYPE)
        try:
            return read_keys(msgspec.json.decode(document.body))
        except (ValueError, RecursionError):
            raise DiscoveryError(f"{origin}{DIRECTORY_PATH} is not a JSON Web Key Set.") from None

    def _endpoint(self, text: str, name: str) -> str:
        try:
            url = parse_target(text).url
        except InvalidURL as error:
            raise DiscoveryError(f"The metadata's {name} is wrong. {error}") from None
        if "?" in url or not (url.startswith("https://") or self._fetcher.local):
            raise DiscoveryError(f"The metadata's {name} must be an HTTPS URL without a query.")
        return url.rstrip("/")


def operator_origin(text: str) -> str:
    """An operator as people write it: with or without `https://`, quotes, or a well-known path."""
    url = with_scheme(text.strip().strip('"')).removesuffix(METADATA_PATH).removesuffix(DIRECTORY_PATH)
    try:
        if parse_target(url).request_target == "/":
            return origin_of(url)
    except InvalidURL:
        pass
    raise DiscoveryError(f"An operator is an origin, such as https://bots.example.net. {text!r} is not.")


def with_scheme(text: str) -> str:
    return text if _SCHEME.match(text) else f"https://{text}"


def origin_of(url: str) -> str:
    """Unlike in a claim, plain HTTP on port 80 is an origin of its own."""
    target = parse_target(url)
    return f"{target.url.partition(':')[0]}:{target.origin.partition(':')[2]}"


def _proven(result: Verification) -> str:
    if result.outcome is not Outcome.VERIFIED or not result.operator:
        raise DiscoveryError("The request is not verified, so it names no operator.")
    if result.agent_type is not AgentType.DIRECTORY:
        raise DiscoveryError(f"The keys at {result.operator} speak only for that path, not for its origin.")
    return result.operator
