"""Finds what would keep an operator from being registered as a verified bot with Cloudflare.

The requirements are those of Cloudflare's pages "Web Bot Auth" and "Verified bots policy".
"""

import time
from collections.abc import Iterator
from datetime import datetime
from urllib.parse import urlsplit

import msgspec

from ucap.addresses import is_loopback_host
from ucap.client import signed_documents
from ucap.client.discovery import Service
from ucap.documents import DIRECTORY_TAG
from ucap.fetch import Fetched, FetchError
from ucap.origin.jwks import PublicKey
from ucap.origin.results import VerificationError
from ucap.wire import AgentForm, Conduct

SHORTEST_USER_AGENT = 5


class _CrawlerClass(msgspec.Struct):
    name: str
    conduct: Conduct
    purpose: str = ""
    signature_agent: str = AgentForm.STRING
    retired_at: datetime | None = None


class _Metadata(msgspec.Struct):
    crawler_classes: list[_CrawlerClass] = []


def list_obstacles(
    service: Service, metadata: Fetched, directory: Fetched, keys: dict[str, PublicKey]
) -> Iterator[str]:
    """Yield each thing to mend before registering."""
    if is_loopback_host(urlsplit(service.signs_as).hostname or "") and service.signs_as != service.operator:
        yield f"Requests are signed as {service.signs_as}. Set UCAP_OPERATOR_URL to a public HTTPS origin."
    try:
        signed = signed_documents.verify_document(
            directory, service.signs_as, DIRECTORY_TAG, keys, time.time()
        )
    except VerificationError:
        signed = {}
    if not any(key.algorithm == "ed25519" and key.thumbprint in signed for key in keys.values()):
        yield "It uses only Ed25519 keys that have signed the directory, and there is none."
    yield from _check_documentation(service)
    try:
        classes = msgspec.json.decode(metadata.body, type=_Metadata).crawler_classes
    except msgspec.ValidationError:  # UCAP does not define this member, so another service's may differ.
        classes = []
    for crawler in classes:
        if not crawler.retired_at:
            yield from (f"{crawler.name} {obstacle}" for obstacle in _check_class(crawler))


def _check_documentation(service: Service) -> Iterator[str]:
    if not (url := service.metadata.documentation):
        yield "It needs a public page about the crawler, and the metadata has no documentation."
        return
    try:
        status = service.fetcher.fetch(url, read_body=False).status
    except FetchError as error:
        yield f"It needs a public page about the crawler, and {url} could not be reached. {error}"
        return
    if status >= 400:
        yield f"It needs a public page about the crawler, and {url} answered {status}."


def _check_class(crawler: _CrawlerClass) -> Iterator[str]:
    conduct, command = crawler.conduct, f"`ucap-portal crawler set {crawler.name}"
    if crawler.signature_agent != AgentForm.STRING:
        yield f"signs in a form that Cloudflare cannot verify. Run {command} --signature-agent string`."
    if len(conduct.user_agent) < SHORTEST_USER_AGENT:
        yield f"has a User-Agent of under {SHORTEST_USER_AGENT} characters. Run {command} --user-agent TEXT`."
    if not (conduct.obeys_robots_txt or conduct.user_initiated):
        yield f"does not read robots.txt, which a crawler must. Run {command} --robots-txt`."
    if not crawler.purpose:
        yield f"states no purpose. Run {command} --purpose TEXT`."
