"""Proof of control by a DNS TXT record."""

from contextlib import suppress

from dns.exception import DNSException, Timeout

from apps.tenants import sites
from apps.tenants.proofs import lookups
from apps.tenants.proofs.errors import ProofAbsent, ProofFailed

LABEL = "_ucap-challenge"
VALUE_PREFIX = "ucap-verification="
_QUOTES = "\"'`\u201c\u201d\u2018\u2019\\ "


def record_name(host: str) -> str:
    return f"{LABEL}.{host}"


def check(host: str, value: str) -> None:
    """Raise ProofFailed unless the host's challenge record has the value."""
    name = record_name(host)
    try:
        found = lookups.txt_values(name)
    except Timeout:
        message = f"No name server answered for {name} in time. Check that your DNS provider is reachable."
        raise ProofFailed("timeout", message) from None
    except DNSException:
        message = f"The lookup of {name} failed. Check the domain's name servers, DNSSEC and any CNAME."
        raise ProofFailed("lookup_failed", message) from None
    if value not in (found or ()) and value not in lookups.uncached_txt_values(name):
        raise _explain(host, value, found)


def _explain(host: str, value: str, found: list[str] | None) -> ProofAbsent:
    name = record_name(host)
    add_it = f"Add a TXT record named {name} with the value {value}"
    if any(text.strip(_QUOTES) == value for text in found or ()):
        return ProofAbsent(
            "quoted_value", f"The value at {name} has quotation marks in it. Enter it without them."
        )
    if zone := _doubled_zone(host, value):
        return ProofAbsent(
            "doubled_name",
            f"The record is at {name}.{zone}: your DNS provider adds the zone's name itself. "
            f"Enter only {name.removesuffix(f'.{zone}')} as the name.",
        )
    if found is None:
        return ProofAbsent("no_such_name", f"DNS has no name {name}. {add_it}")
    if not found:
        return ProofAbsent("no_txt_record", f"{name} exists but has no TXT record. {add_it}")
    # Other text is not repeated: a CNAME could point at a name that only our resolver can see.
    ours = [ascii(text[:80]) for text in found if text.startswith(VALUE_PREFIX)][:3]
    return ProofAbsent(
        "wrong_value", f"{name} has another value: {', '.join(ours) or 'not a UCAP one'}. {add_it}"
    )


def _doubled_zone(host: str, value: str) -> str | None:
    """Return the zone, if the record was published with the zone's name appended twice."""
    for zone in {host, sites.registrable_domain(host)}:
        with suppress(DNSException):
            if value in (lookups.txt_values(f"{record_name(host)}.{zone}") or ()):
                return zone
    return None
