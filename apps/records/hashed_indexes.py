"""PostgreSQL's form of the search indexes in `indexes.py`, which holds hashes in place of names and paths.

An entry is then about half the size. A hash only narrows a search: each condition also compares the text, so
a collision costs time and nothing else. Changing a key needs a migration that rebuilds the indexes.
"""

from apps.records import indexes

# A path's key has this many bits for the domain with the first segment, for each of the next three segments,
# and for the whole path. So the paths with a prefix of whole segments are one range of keys.
_PATH_BITS = (24, 14, 10, 8, 7)
DOMAIN, _IS_SUBDOMAIN = (sql.replace("instr(", "strpos(") for sql in (indexes.DOMAIN, indexes.IS_SUBDOMAIN))
_ADDRESS = "((source_ip || '/') COLLATE \"C\")"


def _get_path_key(domain: str, path: str) -> str:
    """Return the SQL for a path's key, given the SQL for its domain and itself."""
    first, *others = (f"split_part({path}, '/', {number + 1})" for number in range(1, len(_PATH_BITS)))
    terms = [
        f"(hashtext({text}) & {2 ** _PATH_BITS[level] - 1}) * {2 ** sum(_PATH_BITS[level + 1 :])}::bigint"
        for level, text in enumerate([f"{domain} || {first}", *others, path])
    ]
    return f"({' + '.join(terms)})"


def get_free_bits(prefix: str) -> int:
    """Return a mask of the bits in which the keys of the paths under `prefix` can differ."""
    segments = min(prefix.count("/") - 1, len(_PATH_BITS) - 1)
    return (1 << sum(_PATH_BITS[segments:])) - 1


_PATH_KEY, _WANTED_PATH_KEY = _get_path_key(DOMAIN, "path"), _get_path_key("domain", "low")

# What follows the table's name in each CREATE INDEX.
DEFINITIONS = {
    "record_by_site": '(hashtext(site), "timestamp")',
    "record_by_domain": f'(hashtext({DOMAIN}), "timestamp") WHERE {_IS_SUBDOMAIN}',
    "record_by_path": f"({_PATH_KEY})",
    "record_by_address": f"(hashtext({DOMAIN}), {_ADDRESS})",
}
# How to search each, with the columns of a range in `store/scans.py`.
CONDITIONS = {
    "record_by_site": "hashtext(site) = hashtext(low) AND site = low",
    "record_by_domain": f"hashtext({DOMAIN}) = hashtext(low) AND {_IS_SUBDOMAIN}",
    "record_by_path": (
        f"{_PATH_KEY} >= ({_WANTED_PATH_KEY} & ~free_bits) "
        f"AND {_PATH_KEY} <= ({_WANTED_PATH_KEY} | free_bits) AND path >= low AND path < high"
    ),
    "record_by_address": (
        f"hashtext({DOMAIN}) = hashtext(domain) AND {_ADDRESS} >= low AND {_ADDRESS} < high"
    ),
}
