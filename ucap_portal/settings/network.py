"""Who the operator is, where the portal is, and what it may reach."""

from urllib.parse import urlsplit

from ucap_portal import environment as env
from ucap_portal.environment import setting

UCAP_BIND = setting("UCAP_BIND", env.host_and_port, "127.0.0.1:8000")
UCAP_SERVES = setting("UCAP_SERVES", env.one_of("all", "site", "fleet"), "all")
_bind_host = f"[{UCAP_BIND[0]}]" if ":" in UCAP_BIND[0] else UCAP_BIND[0]
UCAP_BASE_URL = setting("UCAP_BASE_URL", env.base_url, f"http://{_bind_host}:{UCAP_BIND[1]}")
SITE_API_URL = f"{UCAP_BASE_URL}/ucap/v1"
SERVES_HTTPS = UCAP_BASE_URL.startswith("https://")
UCAP_OPERATOR_URL = setting(
    "UCAP_OPERATOR_URL", env.https_origin, UCAP_BASE_URL if SERVES_HTTPS else "https://localhost"
)
_operator_host = urlsplit(UCAP_OPERATOR_URL).hostname or ""
UCAP_OPERATOR_NAME = setting("UCAP_OPERATOR_NAME", str, _operator_host)
UCAP_INBOX_ADDRESS = setting("UCAP_INBOX_ADDRESS", env.optional(env.inbox_address))
UCAP_IMAP_URL = setting("UCAP_IMAP_URL", env.optional(env.imap_account))
UCAP_CONTACT_EMAIL = (
    setting("UCAP_CONTACT_EMAIL", env.optional(env.email_address))
    or UCAP_INBOX_ADDRESS
    or f"abuse@{_operator_host}"
)

UCAP_DNS_RESOLVERS = setting("UCAP_DNS_RESOLVERS", env.list_of(env.name_server))
UCAP_CA_BUNDLE = setting("UCAP_CA_BUNDLE", env.optional(env.ca_bundle))
UCAP_TRUSTED_NETWORKS = setting("UCAP_TRUSTED_NETWORKS", env.list_of(env.network))
UCAP_TRUSTED_PROXIES = setting("UCAP_TRUSTED_PROXIES", env.list_of(env.network))
UCAP_REDIS_URL = setting("UCAP_REDIS_URL", env.optional(lambda text: env.redis_url(text, UCAP_CA_BUNDLE)))

_hosts = [
    urlsplit(UCAP_BASE_URL).hostname or "",
    _operator_host,
    UCAP_BIND[0],
    "localhost",
    "127.0.0.1",
    "::1",
]
ALLOWED_HOSTS = [f"[{host}]" if ":" in host else host for host in _hosts]
SECURE_HSTS_SECONDS = 365 * 86400 if SERVES_HTTPS else 0
SILENCED_SYSTEM_CHECKS = [
    # Plain HTTP is refused, not redirected: a redirected client never learns that its token leaked.
    "security.W008",
    # HSTS for subdomains, and preloading, would bind hosts of the operator's that are not the portal's.
    "security.W005",
    "security.W021",
]

globals().update(setting("UCAP_EMAIL_URL", env.email_backend, "consolemail://"))
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = setting("UCAP_FROM_EMAIL", env.optional(env.email_address)) or UCAP_CONTACT_EMAIL
