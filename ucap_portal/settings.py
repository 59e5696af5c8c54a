"""Django settings. Operators change them only through the environment: see docs/operating.md."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext

from ucap_portal import data_folder
from ucap_portal import environment as env
from ucap_portal.environment import setting

django_stubs_ext.monkeypatch()

# The operator

UCAP_BIND = setting("UCAP_BIND", env.host_and_port, "127.0.0.1:8000")
_bind_host = f"[{UCAP_BIND[0]}]" if ":" in UCAP_BIND[0] else UCAP_BIND[0]
UCAP_BASE_URL = setting("UCAP_BASE_URL", env.base_url, f"http://{_bind_host}:{UCAP_BIND[1]}")
SITE_API_URL = f"{UCAP_BASE_URL}/ucap/v1"
_https = UCAP_BASE_URL.startswith("https://")
UCAP_OPERATOR_URL = setting(
    "UCAP_OPERATOR_URL", env.https_origin, UCAP_BASE_URL if _https else "https://localhost"
)
_operator_host = urlsplit(UCAP_OPERATOR_URL).hostname or ""
UCAP_OPERATOR_NAME = setting("UCAP_OPERATOR_NAME", str, _operator_host)
UCAP_CONTACT_EMAIL = (
    setting("UCAP_CONTACT_EMAIL", env.optional(env.email_address)) or f"abuse@{_operator_host}"
)

# Its published promises

UCAP_RETENTION_DAYS = setting("UCAP_RETENTION_DAYS", env.whole_number(1, 730), "30")
UCAP_LEASE_SECONDS = setting("UCAP_LEASE_SECONDS", env.whole_number(1, 3600), "300")
UCAP_CHALLENGE_SECONDS = setting("UCAP_CHALLENGE_SECONDS", env.whole_number(1, 7 * 86400), "3600")
UCAP_FIRST_RESPONSE_HOURS = setting("UCAP_FIRST_RESPONSE_HOURS", env.whole_number(1, 8760), "72")
UCAP_RESOLUTION_HOURS = setting("UCAP_RESOLUTION_HOURS", env.whole_number(1, 8760), "336")
UCAP_KEPT_QUERY_NAMES = frozenset(setting("UCAP_KEPT_QUERY_NAMES", env.list_of(str)))
UCAP_CASE_RETENTION_DAYS = setting("UCAP_CASE_RETENTION_DAYS", env.whole_number(1, 3650), "365")
UCAP_AUDIT_RETENTION_DAYS = setting("UCAP_AUDIT_RETENTION_DAYS", env.whole_number(1, 3650), "365")
UCAP_SOURCE_ADDRESSES = setting("UCAP_SOURCE_ADDRESSES", env.one_of("full", "coarsened", "withheld"), "full")
UCAP_KEY_ROTATION_DAYS = setting("UCAP_KEY_ROTATION_DAYS", env.whole_number(7, 3650), "90")
UCAP_RATE_LIMIT_FACTOR = setting("UCAP_RATE_LIMIT_FACTOR", env.positive_number, "1")

# The network

UCAP_DNS_RESOLVERS = setting("UCAP_DNS_RESOLVERS", env.list_of(env.name_server))
UCAP_CA_BUNDLE = setting("UCAP_CA_BUNDLE", env.optional(env.ca_bundle))
UCAP_TRUSTED_NETWORKS = setting("UCAP_TRUSTED_NETWORKS", env.list_of(env.network))
UCAP_TRUSTED_PROXIES = setting("UCAP_TRUSTED_PROXIES", env.list_of(env.network))
UCAP_REDIS_URL = setting("UCAP_REDIS_URL", env.optional(env.redis_url))

_hosts = [
    urlsplit(UCAP_BASE_URL).hostname or "",
    _operator_host,
    UCAP_BIND[0],
    "localhost",
    "127.0.0.1",
    "::1",
]
ALLOWED_HOSTS = [f"[{host}]" if ":" in host else host for host in _hosts]
SECURE_HSTS_SECONDS = 365 * 86400 if _https else 0

globals().update(setting("UCAP_EMAIL_URL", env.email_backend, "consolemail://"))
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = setting("UCAP_FROM_EMAIL", env.optional(env.email_address)) or UCAP_CONTACT_EMAIL

# Storage and secrets

_database = setting("UCAP_DATABASE_URL", env.optional(env.database))
if _database and _database["ENGINE"] == env.POSTGRESQL:
    SECRET_KEY = setting("UCAP_SECRET_KEY", env.secret)
    _options: dict[str, Any] = {"connect_timeout": 5, "prepare_threshold": 2}
else:
    _folder = setting("UCAP_DATA_DIR", data_folder.open_folder, "ucap-data")
    SECRET_KEY = setting("UCAP_SECRET_KEY", env.optional(env.secret)) or data_folder.generated_secret(_folder)
    _database = _database or {"ENGINE": env.SQLITE, "NAME": data_folder.database_file(_folder)}
    # A deferred transaction fails at once, instead of waiting, if it must become a writer.
    _options = {"transaction_mode": "IMMEDIATE", "timeout": 20, "init_command": "PRAGMA journal_mode=WAL"}
SECRET_KEY_FALLBACKS = setting("UCAP_OLD_SECRET_KEYS", env.list_of(env.secret))

DATABASES = {
    "default": {
        "CONN_MAX_AGE": 600,
        "CONN_HEALTH_CHECKS": True,
        **_database,
        "OPTIONS": _options | _database.get("OPTIONS", {}),
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Django

DEBUG = False
TIME_ZONE = "UTC"
USE_I18N = False
APPEND_SLASH = False
AUTH_USER_MODEL = "accounts.User"
ROOT_URLCONF = "ucap_portal.urls"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "apps.core",
    "apps.accounts",
    "apps.crawlers",
    "apps.tenants",
    "apps.records",
    "apps.exclusions",
    "apps.cases",
    "apps.privacy",
    "apps.public",
]
MIDDLEWARE = [
    "apps.core.health.answer_probes",
    "apps.core.transport.check_transport",
    "django.middleware.security.SecurityMiddleware",
    "apps.core.transport.restrict_content",
    "whitenoise.middleware.WhiteNoiseMiddleware",
]

# A wheel carries these folders inside the package; a checkout has them beside it.
_package = Path(__file__).resolve().parent
_assets = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": [_assets / "templates"]}]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
STATICFILES_FINDERS = ["django.contrib.staticfiles.finders.FileSystemFinder"]
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK = {
    "DEFAULT_SCHEMA_CLASS": "apps.core.openapi.EndpointSchema",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "UCAP portal",
    "DESCRIPTION": "Verify a crawler's requests, report them, and exclude a site from crawling.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SERVERS": [{"url": UCAP_BASE_URL}],
    "SCHEMA_PATH_PREFIX": r"/(ucap/v1|fleet/v1|staff/api)",
    "ENUM_NAME_OVERRIDES": {
        "AuthorizationStatus": "apps.tenants.models.AuthorizationStatus",
        "CaseStatus": "apps.cases.states.Status",
        "ReviewStatus": "apps.tenants.models.Decision",
        "DisputeStatus": "apps.tenants.models.DisputeStatus",
        "ExclusionStatus": "apps.exclusions.models.Status",
        "ReportType": "apps.cases.models.ReportType",
    },
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Refused calls are in the audit log; repeating them here would let a stranger fill the disk.
    "loggers": {"django": {"level": "ERROR"}},
}
