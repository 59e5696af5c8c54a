"""The keys of the records' search indexes.

Most begin with the site's domain, so that one range serves all of a domain's hosts. The domain is found by a
fixed rule, since the Public Suffix List changes and an index's keys cannot. A wrong guess costs only speed.
Changing anything here needs a migration that rebuilds the indexes.

SQLite indexes these texts. PostgreSQL indexes hashes of them: see `hashed_indexes.py`.
"""

from typing import Any

from django.db import models

# Under a country's code, a domain is registered beneath these labels: example.co.uk.
_SHORT_LABELS = (".ac.", ".co.", ".go.", ".ne.", ".or.")
_LONG_LABELS = (".com.", ".edu.", ".gov.", ".net.", ".org.")
# What follows a domain in the keys of its own name and of `www`. Those need no entry in `record_by_domain`.
MAIN_HOSTS = ("/", "www./")
# A path is truncated, since a URL can be longer than an index entry may be.
SEARCH_KEY_LENGTH = 400

_SKIPPED = (
    f"CASE WHEN substr(site, 3, 4) IN {_SHORT_LABELS} OR substr(site, 3, 5) IN {_LONG_LABELS} "
    "THEN 7 ELSE instr(site, '.') END"
)
_DOMAIN_LENGTH = f"{_SKIPPED} + instr(substr(site, {_SKIPPED} + 1), '.')"
# SQLite has no partitions, so there the day of the month keeps a search for one day from reading all days.
_DAY = 'substr("timestamp", 9, 2) || '
DOMAIN = f"substr(site, 1, {_DOMAIN_LENGTH})"
IS_SUBDOMAIN = f"substr(site, {_DOMAIN_LENGTH} + 1) NOT IN {MAIN_HOSTS}"
PATH_KEY = f"({_DAY}substr({DOMAIN} || path, 1, {SEARCH_KEY_LENGTH}))"
ADDRESS_KEY = f"({_DAY}{DOMAIN} || '/' || source_ip || '/')"


def get_domain(site: str) -> str:
    """Return what the SQL of `DOMAIN` gives for a site's key: its first two labels, or three."""
    skipped = 7 if site[2:6] in _SHORT_LABELS or site[2:7] in _LONG_LABELS else site.find(".") + 1
    return site[: site.find(".", skipped) + 1 or skipped]


class IndexExpression(models.Func):
    """One of the expressions above, as its `template`, for an index's definition."""

    output_field: "models.Field[Any, Any]" = models.TextField()

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **kwargs: Any) -> tuple[str, Any]:
        return self.extra["template"], []
