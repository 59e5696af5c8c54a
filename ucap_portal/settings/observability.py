"""Logs, metrics and probes."""

import os
import sys

from ucap_portal import environment as env
from ucap_portal import logs
from ucap_portal.environment import setting
from ucap_portal.settings import network, sign_in, storage

UCAP_METRICS_TOKEN = setting("UCAP_METRICS_TOKEN", env.optional(env.secret))

_format = setting("UCAP_LOG_FORMAT", env.one_of("json", "text"), "text" if sys.stderr.isatty() else "json")
_secrets = [
    storage.SECRET_KEY,
    *storage.SECRET_KEY_FALLBACKS,
    UCAP_METRICS_TOKEN,
    sign_in.UCAP_OIDC_CLIENT_SECRET,
    storage.DATABASES["default"].get("PASSWORD"),
    network.UCAP_IMAP_URL.password if network.UCAP_IMAP_URL else None,
    *logs.passwords_in(network.UCAP_REDIS_URL or "", os.environ.get("UCAP_EMAIL_URL", "")),
]
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "filters": {"routes": {"()": lambda: logs.replace_path_with_route}},
    "formatters": {
        "censored": {
            "()": logs.JSONFormatter if _format == "json" else logs.TextFormatter,
            "secrets": _secrets,
        }
    },
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "censored", "filters": ["routes"]}
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # Refused calls are in the audit log; repeating them here would let a stranger fill the disk.
        "django": {"level": "ERROR"},
        # Django logs an oversized or malformed form here as an error, with a traceback.
        "django.security": {"level": "CRITICAL"},
        "ucap_portal": {"level": "INFO"},
    },
}

OBSERVING_MIDDLEWARE = [
    "apps.core.http.health.answer_probes",
    "ucap_portal.metrics.calls.measure",
    "ucap_portal.roles.restrict_to_role",
]
