"""Checks that text sent to many people names no reporter. It catches slips, not paraphrases."""

from collections.abc import Collection, Iterable

from ada_url import idna_to_unicode

from apps.cases.models import Case
from apps.core.anonymity import find_name
from apps.core.problems import Invalid
from apps.tenants import sites


def identify_reporter(case: Case) -> str:
    """Return a key that is the same for all of one reporter's cases."""
    return str(case.tenant_id or case.complainant.lower())


def require_anonymous_reply(message: str, cases: Collection[Case]) -> None:
    """Raise Invalid if a reply that goes to more than one reporter names any of them."""
    if len(set(map(identify_reporter, cases))) > 1:
        require_anonymous_text(message, cases, field="message")


def require_anonymous_text(text: str, cases: Iterable[Case], *, field: str) -> None:
    """Raise Invalid, for `field`, if the text has a host, address or id from one of the cases."""
    if name := find_name(text, (name for case in cases for name in _list_identifiers(case))):
        raise Invalid({f"/{field}": f"This names {name}, which would tell others who reported. Remove it."})


def _list_identifiers(case: Case) -> set[str]:
    named = {sites.host_of(row.site) for row in case.sites.all()}
    # Names without a dot are skipped: a complaint about the site "the" would otherwise ban that word.
    hosts = {host for each in named for host in (each, each.removeprefix("www.")) if "." in host}
    address = case.tenant.contact_email if case.tenant else case.complainant
    return {*hosts, *map(idna_to_unicode, hosts), address, case.reference, str(case.uuid)} - {""}
