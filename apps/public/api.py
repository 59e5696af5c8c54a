"""The documents that anyone may fetch."""

import time
from datetime import timedelta
from urllib.parse import urlsplit

import msgspec
from django.conf import settings
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from apps.core.api.base import Endpoint
from apps.core.api.bodies import JSON
from apps.core.api.openapi import struct_schema
from apps.core.problems import require_found
from apps.core.rate_limits import MINUTE, Limit
from apps.crawlers import keyring
from apps.public import addresses, agent_cards, metadata, reference
from ucap import documents
from ucap.keys import PrivateKey

METADATA_MAX_AGE = timedelta(minutes=5)
# Longer than any copy may be cached.
SIGNATURE_LIFETIME = timedelta(days=1)
# A verifier must refuse a signature from the future, and its clock may be behind ours.
BACKDATING = timedelta(seconds=30)


class PublicEndpoint(Endpoint):
    authentication_classes = []
    allows_anonymous = True
    # High, because the operator's website may proxy every verifier's fetch from one address.
    rate_limit = Limit("public", 6000, MINUTE)
    audited = False


class KeyDirectoryEndpoint(PublicEndpoint):
    @extend_schema(
        operation_id="key_directory",
        tags=["discovery"],
        responses={(200, documents.DIRECTORY_MEDIA_TYPE): dict},
    )
    def get(self, request: Request) -> HttpResponse:
        """The operator's public keys, as a JWK set signed by each of them."""
        keys = [key.private_key for key in keyring.list_published_keys()]
        body = msgspec.json.encode({"keys": [key.public_jwk for key in keys]})
        return _signed_response(
            body, keys, documents.DIRECTORY_MEDIA_TYPE, documents.DIRECTORY_TAG, keyring.DIRECTORY_MAX_AGE
        )


class MetadataEndpoint(PublicEndpoint):
    @extend_schema(
        operation_id="metadata", tags=["discovery"], responses={200: struct_schema(metadata.Metadata)}
    )
    def get(self, request: Request) -> HttpResponse:
        """Where the operator's UCAP service is and what it promises, signed by the operator's keys."""
        keys = [key.private_key for key in keyring.list_published_keys()]
        body = msgspec.json.encode(metadata.current_metadata())
        return _signed_response(body, keys, JSON, documents.METADATA_TAG, METADATA_MAX_AGE)


class AddressesEndpoint(PublicEndpoint):
    @extend_schema(
        operation_id="addresses", tags=["discovery"], responses={200: struct_schema(addresses.AddressList)}
    )
    def get(self, request: Request) -> HttpResponse:
        """The address ranges that the operator's crawlers send from, in the format of Googlebot's list."""
        return _cacheable_response(addresses.build_address_list(metadata.list_published_classes()))


class ClassAddressesEndpoint(PublicEndpoint):
    @extend_schema(
        operation_id="class_addresses",
        tags=["discovery"],
        responses={200: struct_schema(addresses.AddressList)},
    )
    def get(self, request: Request, class_name: str) -> HttpResponse:
        """The address ranges that one crawler sends from."""
        return _cacheable_response(addresses.build_address_list([_get_present_class(class_name)]))


class AgentCardEndpoint(PublicEndpoint):
    @extend_schema(
        operation_id="agent_card", tags=["discovery"], responses={200: struct_schema(agent_cards.AgentCard)}
    )
    def get(self, request: Request, class_name: str) -> HttpResponse:
        """One crawler's Signature Agent Card, for a Web Bot Auth registry."""
        return _cacheable_response(agent_cards.build_agent_card(_get_present_class(class_name)))


class OpenAPIEndpoint(PublicEndpoint):
    @extend_schema(exclude=True)
    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(reference.openapi_json(), content_type=JSON)


def _get_present_class(name: str) -> metadata.PublishedClass:
    present = {each.name: each for each in metadata.list_published_classes() if not each.retired_at}
    return require_found(present.get(name))


def _cacheable_response(document: msgspec.Struct) -> HttpResponse:
    headers = {"Cache-Control": f"public, max-age={int(METADATA_MAX_AGE.total_seconds())}"}
    return HttpResponse(msgspec.json.encode(document), content_type=JSON, headers=headers)


def _signed_response(
    body: bytes, keys: list[PrivateKey], media_type: str, tag: str, max_age: timedelta
) -> HttpResponse:
    """Return a response signed for the operator's host, whichever Host asked, so its website can proxy it."""
    created = int(time.time() - BACKDATING.total_seconds())
    headers = documents.sign_document(
        body,
        keys,
        authority=urlsplit(settings.UCAP_OPERATOR_URL).netloc,
        tag=tag,
        created=created,
        expires=created + int(SIGNATURE_LIFETIME.total_seconds()),
    )
    headers["Cache-Control"] = f"public, max-age={int(max_age.total_seconds())}, no-transform"
    return HttpResponse(body, content_type=media_type, headers=headers)
