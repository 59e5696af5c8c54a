"""Examines what an operator publishes, and explains each fault."""

import time
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import uuid4

import msgspec

from ucap.client import doctor_cloudflare, signed_documents
from ucap.client.discovery import Discovery, Service
from ucap.client.errors import DiscoveryError
from ucap.documents import DIRECTORY_MEDIA_TYPE, DIRECTORY_PATH, DIRECTORY_TAG, METADATA_PATH, METADATA_TAG
from ucap.fetch import Fetched, Fetcher, FetchError
from ucap.freshness import get_fresh_seconds, parse_http_time
from ucap.origin.cache import MAX_DOCUMENT_BYTES
from ucap.origin.jwks import MILLISECONDS_THRESHOLD, PublicKey, read_keys
from ucap.origin.results import VerificationError

FEATURES = ("request-verification", "abuse-reports", "exclusions")
_PROBLEM_TYPE = "application/problem+json"


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAULT = "fault"


class Check(NamedTuple):
    """One result of `ucap doctor`. `part` is `directory`, `metadata`, `api` or `cloudflare`."""

    part: str
    level: Level
    message: str


Result = tuple[Level, str]


def run_checks(origin: str, fetcher: Fetcher) -> Iterator[Check]:
    """Check an operator's keys, metadata, API and fitness for Cloudflare. This sends no token."""
    discovery, service, metadata = Discovery(fetcher), None, None
    try:
        metadata = discovery.fetch(origin + METADATA_PATH, "application/json")
        service, _ = discovery.read(origin, metadata)
    except DiscoveryError as error:
        yield Check("metadata", Level.FAULT, f"{error} Until that is mended, no site can find the service.")

    keys: dict[str, PublicKey] = {}
    try:
        directory = discovery.fetch(origin + DIRECTORY_PATH, DIRECTORY_MEDIA_TYPE)
        key_set = msgspec.json.decode(directory.body)
        keys = read_keys(key_set)
    except DiscoveryError as error:
        yield Check("directory", Level.FAULT, f"{error} Without its keys, no site can verify a request.")
    except (ValueError, RecursionError):
        yield Check("directory", Level.FAULT, 'It is not a JSON Web Key Set. Serve {"keys": [...]}.')
    else:
        results = _check_directory(directory, key_set["keys"], keys, service.signs_as if service else origin)
        yield from (Check("directory", *result) for result in results)

    if service and metadata:
        yield from (Check("metadata", *result) for result in _check_metadata(metadata, service, keys))
        yield from (Check("api", *result) for result in _check_api(service))
        if keys:
            obstacles = list(doctor_cloudflare.list_obstacles(service, metadata, directory, keys))
            # These are no faults, since an operator need not register.
            yield from (Check("cloudflare", Level.WARNING, obstacle) for obstacle in obstacles)
            if not obstacles:
                advice = f'choose "Request Signature" in its form, and give {origin}{DIRECTORY_PATH}'
                yield Check("cloudflare", Level.OK, f"To register as a verified bot, {advice}.")


def _check_directory(
    document: Fetched, entries: list[Any], keys: dict[str, PublicKey], operator: str
) -> Iterator[Result]:
    now = time.time()
    current = {key.thumbprint for key in keys.values() if key.is_current(now) and not key.is_test_key}
    if current:
        yield Level.OK, f"Keys in use: {', '.join(sorted(current))}."
    else:
        yield Level.FAULT, "It has no key that verifiers accept now. Publish an Ed25519 key."
    for number, entry in enumerate(entries, start=1):
        yield from ((level, f"Key {number} {text}") for level, text in _check_key(entry, now))
    if len(document.body) > MAX_DOCUMENT_BYTES:
        yield Level.FAULT, f"It is over {MAX_DOCUMENT_BYTES} bytes, which verifiers refuse. Remove old keys."
    yield from _check_headers(document, DIRECTORY_MEDIA_TYPE, Level.FAULT)
    try:
        signed = signed_documents.verify_document(document, operator, DIRECTORY_TAG, keys, now)
    except VerificationError as error:
        yield Level.WARNING, f"{error} Some verifiers want each key to sign the directory."
    else:
        if unsigned := sorted(current - signed.keys()):
            yield Level.WARNING, f"It is not signed by {', '.join(unsigned)}. Sign it with each key."
        else:
            yield Level.OK, f"Each key has signed it for {operator}."
    skew = (parse_http_time(document.headers.get("date", "")) or now) - now
    if abs(skew) > signed_documents.CLOCK_SKEW:
        yield (
            Level.WARNING,
            f"Its server's clock is {abs(skew):.0f} s from this one. Signatures need both to be right.",
        )


def _check_key(entry: Any, now: float) -> Iterator[Result]:
    if isinstance(entry, dict) and "d" in entry:
        yield Level.FAULT, 'has its private half ("d") in public. Replace the key now.'
    if not (key := next(iter(read_keys({"keys": [entry]}).values()), None)):
        yield (
            Level.WARNING,
            "is ignored: it is not a signing key of Ed25519, or of RSA with 2048 to 8192 bits.",
        )
        return
    if key.is_test_key:
        yield Level.FAULT, "is a published test key, which anyone can sign with. Remove it."
    if key.label not in (None, key.thumbprint):
        yield (
            Level.WARNING,
            f"has a kid that is not its thumbprint, so some verifiers miss it. Use {key.thumbprint}.",
        )
    if any((entry.get(name) or 0) > MILLISECONDS_THRESHOLD for name in ("nbf", "exp")):
        yield Level.WARNING, "gives nbf or exp in milliseconds. Use seconds."
    if not key.is_current(now):
        yield Level.WARNING, "is not in use now, by its nbf and exp. Remove it if it has expired."


def _check_metadata(document: Fetched, service: Service, keys: dict[str, PublicKey]) -> Iterator[Result]:
    yield Level.OK, f"The service is at {service.base}."
    yield from _check_headers(document, "application/json", Level.WARNING)
    try:
        signed_documents.verify_document(document, service.signs_as, METADATA_TAG, keys, time.time())
        yield Level.OK, "The operator's keys have signed it."
    except VerificationError as error:
        yield Level.WARNING, f"{error} It needs a good one before the service can move to another origin."
    if service.metadata.retention_days is None:
        yield (
            Level.FAULT,
            "It has no retention_days. UCAP requires an operator to say how long it keeps records.",
        )
    if service.metadata.authorization_endpoint is None:
        yield Level.WARNING, "It has no authorization_endpoint, so clients must guess where to enroll."
    if missing := [name for name in FEATURES if name not in service.metadata.supported_features]:
        yield Level.WARNING, f"Its supported_features lacks {', '.join(missing)}."


def _check_headers(document: Fetched, media_type: str, level: Level) -> Iterator[Result]:
    if (served := _media_type(document)) != media_type:
        yield level, f"It is served as {served or 'nothing'}. Set Content-Type to {media_type}."
    if not get_fresh_seconds(document.headers, time.time(), 0):
        yield (
            Level.WARNING,
            "It does not ask to be cached, so it is fetched often. Set Cache-Control: max-age.",
        )


def _check_api(service: Service) -> Iterator[Result]:
    probes = [
        ("A lookup without a token", "GET", f"{service.base}/requests/{uuid4()}", None, (401,)),
        ("An empty enrollment", "POST", service.authorization_endpoint, b"{}", (400, 422)),
    ]
    for name, method, url, body, wanted in probes:
        try:
            reply = service.fetcher.fetch(
                url, method=method, body=body, headers={"Content-Type": "application/json"} if body else {}
            )
        except FetchError as error:
            yield Level.FAULT, f"{url} could not be reached. {error}"
            continue
        if reply.status == 429:
            yield Level.WARNING, f"{name} was rate limited, so it could not be checked."
        elif reply.status not in wanted:
            yield (
                Level.FAULT,
                f"{name} got {reply.status}, not {wanted[0]}. Check that {url} reaches the UCAP API.",
            )
        elif _media_type(reply) != _PROBLEM_TYPE:
            yield Level.FAULT, f"{name} was refused without problem details. Send errors as {_PROBLEM_TYPE}."
        else:
            yield Level.OK, f"{name} is refused with {reply.status} and problem details."


def _media_type(document: Fetched) -> str:
    return str(document.headers.get("content-type", "")).partition(";")[0].strip().lower()
