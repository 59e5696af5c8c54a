"""Proof of control by a DNS TXT record."""

import time
from contextlib import suppress

from dns.exception import DNSException, Timeout

from apps.tenants import sites
from apps.tenants.proofs import lookups
from apps.tenants.proofs.differences import VALUE_PREFIX, find_difference, is_other_challenge
from apps.tenants.proofs.errors import ProofAbsent, ProofFailed

LABEL = "_ucap-challenge"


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
    if value in (found or ()):
        return
    # The zone's own servers have the latest, so a mistake that has been mended is not pointed at again.
    found = lookups.uncached_txt_values(name) or found
    if value not in (found or ()):
        raise _explain(host, value, found)


def _explain(host: str, value: str, found: list[str] | None) -> ProofAbsent:
    name = record_name(host)
    add_it = f"Add a TXT record named {name} with the value {value}"
    for text in found or ():
        if difference := find_difference(text, value):
            return ProofAbsent(difference.code, f"The value at {name} {difference.description}")
    if misplaced := _find_misplaced(host, value):
        return misplaced
    if found is None:
        return ProofAbsent("no_such_name", f"DNS has no name {name}. {add_it}")
    if not found:
        return ProofAbsent("no_txt_record", f"{name} exists but has no TXT record. {add_it}")
    # Other text is not repeated: a CNAME could point at a name that only our resolver can see.
    if others := [ascii(text[:80]) for text in found if is_other_challenge(text)][:3]:
        return ProofAbsent(
            "wrong_value",
            f"{name} has the value of another attempt, perhaps an earlier one: {', '.join(others)}. "
            f"Each attempt has its own. {add_it}",
        )
    return ProofAbsent("wrong_value", f"{name} has a TXT record, but not with our value. {add_it}")


def _find_misplaced(host: str, value: str) -> ProofAbsent | None:
    """Look for the value under the names where it often ends up by mistake."""
    deadline = time.monotonic() + lookups.LOOKUP_SECONDS
    for name, failure in _list_wrong_names(host).items():
        if time.monotonic() > deadline:
            break
        with suppress(DNSException):
            if any(value.removeprefix(VALUE_PREFIX) in text for text in lookups.txt_values(name) or ()):
                return failure
    return None


def _list_wrong_names(host: str) -> dict[str, ProofAbsent]:
    """Return the likely wrong names of the host's record, each with the failure that explains it."""
    name, zone = record_name(host), sites.registrable_domain(host)
    doubled = {
        f"{name}.{suffix}": ProofAbsent(
            "doubled_name",
            f"The record is at {name}.{suffix}: your DNS provider adds the zone's name itself. "
            f"Enter only {name.removesuffix(f'.{suffix}')} as the name.",
        )
        for suffix in (zone, host)
    }
    twin = host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"
    mistakes = {
        **dict.fromkeys((host, zone), f"without {LABEL} in front"),
        name.removeprefix("_"): "without the underscore in front",
        **{record_name(other): f"which is for {other}" for other in (zone, twin) if other != host},
    }
    return doubled | {
        wrong: ProofAbsent(
            "misplaced_record",
            f"The record is at {wrong}, {mistake}. Its name must be {name}, "
            f"which most DNS panels take as {name.removesuffix(f'.{zone}')}.",
        )
        for wrong, mistake in mistakes.items()
    }
