"""Stops words that go to many people from naming one reporter. It catches slips, not paraphrase."""

import re
from collections.abc import Collection, Iterable

from ada_url import idna_to_unicode

from apps.cases.models import Case
from apps.core.problems import Invalid
from apps.tenants import sites


def require_anonymous_reply(message: str, cases: Collection[Case]) -> None:
    if len({case.tenant_id or case.complainant for case in cases}) > 1:
        require_anonymous_text(message, cases, field="message")


def require_anonymous_text(text: str, cases: Iterable[Case], *, field: str) -> None:
    folded = text.lower()
    for name in sorted({name for case in cases for name in _names(case)}):
        if name in folded and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", folded):
            raise Invalid(
                {f"/{field}": f"This names {name}, which would tell others who reported. Remove it."}
            )


def _names(case: Case) -> set[str]:
    named = {sites.host_of(row.site) for row in case.sites.all()}
    # A stranger can complain about the site "the".
    hosts = {host for each in named for host in (each, each.removeprefix("www.")) if "." in host}
    address = case.tenant.contact_email if case.tenant else case.complainant
    return {*hosts, *map(idna_to_unicode, hosts), address, case.reference, str(case.uuid)} - {""}
