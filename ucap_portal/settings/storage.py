"""The database and the secret key."""

from typing import Any

from ucap_portal import data_folder
from ucap_portal import environment as env
from ucap_portal.environment import setting
from ucap_portal.settings import network

_database = setting("UCAP_DATABASE_URL", env.optional(env.database))
if _database and _database["ENGINE"] == env.POSTGRESQL:
    SECRET_KEY = setting("UCAP_SECRET_KEY", env.secret)
    _engine = "apps.core.database.backends.postgresql"
    _options: dict[str, Any] = {
        "connect_timeout": 5,
        "prepare_threshold": 2,
        # Notice in half a minute, not in two hours, that the server's host has gone.
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "keepalives_count": 4,
    }
    # libpq checks a certificate only in these modes, and trusts only the file that it is given.
    if network.UCAP_CA_BUNDLE and _database.get("OPTIONS", {}).get("sslmode") in ("verify-ca", "verify-full"):
        _options["sslrootcert"] = network.UCAP_CA_BUNDLE
else:
    _folder = setting("UCAP_DATA_DIR", data_folder.open_folder, "ucap-data")
    SECRET_KEY = setting("UCAP_SECRET_KEY", env.optional(env.secret)) or data_folder.generated_secret(_folder)
    _database = _database or {"NAME": data_folder.database_file(_folder)}
    _engine = "apps.core.database.backends.sqlite3"
    _options = {
        # A deferred transaction fails at once, instead of waiting, if it must become a writer.
        "transaction_mode": "IMMEDIATE",
        "timeout": 10,
        # A batch of records changes thousands of index pages. By default SQLite would write them out early
        # and often, and then checkpoint after every batch. These two limits are 32 and 40 MB.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA cache_spill=8000; PRAGMA wal_autocheckpoint=10000",
    }
SECRET_KEY_FALLBACKS = setting("UCAP_OLD_SECRET_KEYS", env.list_of(env.secret))

DATABASES = {
    "default": {
        "CONN_MAX_AGE": 600,
        "CONN_HEALTH_CHECKS": True,
        **_database,
        "ENGINE": _engine,
        "OPTIONS": _options | _database.get("OPTIONS", {}),
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
