"""Proof of control by a DNS TXT record."""

import dns.exception
import dns.resolver
from django.conf import settings

from apps.tenants.proofs.failure import ProofFailed
from ucap.resolver import make_resolver

LABEL = "_ucap-challenge"
LOOKUP_SECONDS = 5


def record_name(host: str) -> str:
    return f"{LABEL}.{host}"


def check(host: str, value: str) -> None:
    name = record_name(host)
    add_it = f"Add a TXT record named {name} with the value {value}."
    try:
        found = _lookup(name)
    except dns.resolver.NXDOMAIN:
        raise ProofFailed("no_such_name", f"DNS has no name {name}. {add_it}") from None
    except dns.exception.Timeout:
        raise ProofFailed("timeout", f"No name server answered for {name} in time.") from None
    except dns.exception.DNSException:
        raise ProofFailed("lookup_failed", f"The name servers for {name} gave an error.") from None
    if not found:
        raise ProofFailed("no_txt_record", f"{name} exists but has no TXT record. {add_it}")
    if value not in found:
        raise ProofFailed(
            "wrong_value", f"{name} has {len(found)} TXT records, but with other values. {add_it}"
        )


def _lookup(name: str) -> list[str]:
    resolver = make_resolver(settings.UCAP_DNS_RESOLVERS)
    answer = resolver.resolve(f"{name}.", "TXT", lifetime=LOOKUP_SECONDS, raise_on_no_answer=False)
    return [b"".join(record.strings).decode(errors="replace").strip() for record in answer]
