"""The retention periods, deadlines and limits that the operator publishes."""

from ucap_portal import environment as env
from ucap_portal.environment import setting

UCAP_RETENTION_DAYS = setting("UCAP_RETENTION_DAYS", env.whole_number(1, 730), "30")
UCAP_LEASE_SECONDS = setting("UCAP_LEASE_SECONDS", env.whole_number(1, 3600), "300")
UCAP_CHALLENGE_SECONDS = setting("UCAP_CHALLENGE_SECONDS", env.whole_number(1, 7 * 86400), "3600")
UCAP_FIRST_RESPONSE_HOURS = setting("UCAP_FIRST_RESPONSE_HOURS", env.whole_number(1, 8760), "72")
UCAP_RESOLUTION_HOURS = setting("UCAP_RESOLUTION_HOURS", env.whole_number(1, 8760), "336")
UCAP_KEPT_QUERY_NAMES = frozenset(setting("UCAP_KEPT_QUERY_NAMES", env.list_of(str)))
UCAP_CASE_RETENTION_DAYS = setting("UCAP_CASE_RETENTION_DAYS", env.whole_number(1, 3650), "365")
UCAP_AUDIT_RETENTION_DAYS = setting("UCAP_AUDIT_RETENTION_DAYS", env.whole_number(1, 3650), "365")
UCAP_SOURCE_ADDRESSES = setting("UCAP_SOURCE_ADDRESSES", env.one_of("full", "coarsened", "withheld"), "full")
UCAP_HAS_UNSIGNED_CRAWLERS = setting("UCAP_HAS_UNSIGNED_CRAWLERS", env.one_of("yes", "no"), "no") == "yes"
UCAP_KEY_ROTATION_DAYS = setting("UCAP_KEY_ROTATION_DAYS", env.whole_number(7, 3650), "90")
UCAP_RATE_LIMIT_FACTOR = setting("UCAP_RATE_LIMIT_FACTOR", env.positive_number, "1")
