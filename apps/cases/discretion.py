"""Stops words that go to many people from naming one reporter. It catches slips, not paraphrase."""

import re
from collections.abc import Iterable

from ada_url import idna_to_unicode

from apps.cases.models import Case
from apps.core.problems import Invalid
from apps.tenants import sites


def require_anonymous(text: str, cases: Iterable[Case], *, field: str) -> None:
    folded = text.lower()
    for name in sorted({name for case in cases for name in _names(case)}):
        if name in folded and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", folded):
            raise Invalid(
                {f"/{field}": f"This names {name}, which would tell others who reported. Remove it."}
            )


def _names(case: Case) -> set[str]:
    hosts = {sites.host_of(row.site).removeprefix("www.") for row in case.sites.all()}
    address = case.tenant.contact_email if case.tenant else case.complainant
    return {*hosts, *map(idna_to_unicode, hosts), address, case.reference, str(case.uuid)} - {""}
