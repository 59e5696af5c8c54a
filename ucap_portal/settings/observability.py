"""Logs and metrics."""

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Refused calls are in the audit log; repeating them here would let a stranger fill the disk.
    "loggers": {"django": {"level": "ERROR"}},
}

OBSERVING_MIDDLEWARE = ["apps.core.health.answer_probes"]
