"""The two ways to prove control of a site: a DNS TXT record, or a file served over HTTPS."""

import re
import secrets

from apps.tenants import sites
from apps.tenants.models import Method
from apps.tenants.proofs import txt_record, well_known
from apps.tenants.proofs.differences import VALUE_PREFIX
from apps.tenants.proofs.errors import ProofFailed
from ucap.urls import MAX_HOST_LENGTH


def generate_value() -> str:
    """Return a new random challenge value."""
    return f"{VALUE_PREFIX}{secrets.token_hex(20)}"


def instructions(method: str, site: str, value: str) -> dict[str, str]:
    """Return the value to publish, with the record's `name` or the file's `url`."""
    if method == Method.DNS:
        return {"name": txt_record.record_name(sites.host_of(site)), "value": value}
    return {"url": well_known.file_url(sites.origin_of(site), value), "value": value}


def page_instructions(method: str, site: str, value: str) -> dict[str, str]:
    """Return `instructions` with the short names that DNS panels and file managers ask for."""
    steps = instructions(method, site, value)
    if method == Method.DNS:
        zone = sites.registrable_domain(sites.host_of(site))
        return steps | {"zone": zone, "short_name": steps["name"].removesuffix(f".{zone}")}
    return steps | {"file_name": steps["url"].rpartition("/")[2]}


def check(method: str, site: str, value: str) -> ProofFailed | None:
    """Look for a proof. Return None if it is there, and otherwise the failure.

    This waits on the network, so never call it inside a transaction.
    """
    try:
        if method == Method.DNS:
            txt_record.check(sites.host_of(site), value)
        else:
            well_known.check(sites.origin_of(site), value)
    except ProofFailed as failure:
        return failure
    return None


# The last label starts with a letter, which rules out IP addresses.
_DNS_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{0,62}")


def is_provable(host: str) -> bool:
    """Return whether the host is a DNS name, short enough to have a challenge record under it."""
    return bool(_DNS_NAME.fullmatch(host)) and len(txt_record.record_name(host)) <= MAX_HOST_LENGTH
