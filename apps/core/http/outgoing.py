"""The guarded fetcher, set up from the portal's settings."""

import ssl
from functools import cache

import httpx
from django.conf import settings

from ucap.fetch import Fetcher


def build_fetcher() -> Fetcher:
    """Return a fetcher that refuses private addresses, for any URL that a user supplies."""
    return Fetcher(
        nameservers=settings.UCAP_DNS_RESOLVERS,
        trusted_networks=settings.UCAP_TRUSTED_NETWORKS,
        ssl_context=_ssl_context(settings.UCAP_CA_BUNDLE),
    )


@cache
def _ssl_context(extra_bundle: str | None) -> ssl.SSLContext:
    context = httpx.create_ssl_context(trust_env=False)
    if extra_bundle:
        context.load_verify_locations(extra_bundle)
    return context
