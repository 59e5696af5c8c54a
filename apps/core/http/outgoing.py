"""The guarded fetcher, set up from the portal's settings."""

import ssl
from functools import cache

import httpx
from django.conf import settings

from ucap.fetch import Fetcher


def build_fetcher() -> Fetcher:
    return Fetcher(
        nameservers=settings.UCAP_DNS_RESOLVERS,
        trusted_networks=settings.UCAP_TRUSTED_NETWORKS,
        ssl_context=_roots(settings.UCAP_CA_BUNDLE),
    )


@cache
def _roots(extra_bundle: str | None) -> ssl.SSLContext:
    context = httpx.create_ssl_context(trust_env=False)
    if extra_bundle:
        context.load_verify_locations(extra_bundle)
    return context
