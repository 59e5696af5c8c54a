"""`ucap-portal serve` and `ucap-portal worker`."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from contextlib import ExitStack
from importlib import import_module
from typing import Any

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.wsgi import get_wsgi_application
from granian.constants import Interfaces
from granian.http import HTTP1Settings
from granian.log import LogLevels
from granian.server import Server

from ucap_portal.garbage_collection import collect_less_often, finish_loading

# A load balancer must be the one to close an idle connection, or a call sent at that moment gets a 502.
# Google's keeps one for 600 seconds, Azure's for 120 and AWS's for 60.
IDLE_CONNECTION_SECONDS = 620
# A call gives up the interpreter at each round trip, some thirty times in all. While another thread parses a
# batch, it waits this long to get it back each time. Python's default is 5 ms.
THREAD_SWITCH_SECONDS = 0.001

logger = logging.getLogger(__name__)


def serve(processes: int) -> None:
    """Migrate the database, then run the web server until a signal stops it."""
    from apps.branding.overrides import check_templates
    from apps.core import startup
    from apps.core.database import locks

    embedded = not settings.UCAP_REDIS_URL
    if embedded and processes > 1:
        raise ImproperlyConfigured("UCAP_REDIS_URL: several processes need Redis to share tasks and limits")
    host, port = settings.UCAP_BIND
    _check_port_is_free(host, port)
    startup.prepare_database()
    startup.check_redis()
    check_templates()
    with ExitStack() as stack:
        if embedded and not stack.enter_context(locks.lock("embedded-server", wait=False)):
            raise ImproperlyConfigured(
                "UCAP_REDIS_URL: another server uses this database; several need Redis"
            )
        if processes > 1 and settings.UCAP_METRICS_TOKEN:
            # A scrape reaches one process, which adds up what all have written here.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ucap-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        _log_startup(f"UCAP portal at {settings.UCAP_BASE_URL}")
        Server(
            f"{__name__}:load_application",
            interface=Interfaces.RSGI,
            address=host,
            port=port,
            workers=processes,
            # This is also the wait for a connection's next request.
            http1_settings=HTTP1Settings(header_read_timeout=IDLE_CONNECTION_SECONDS * 1000),
            websockets=False,
            respawn_failed_workers=True,
            workers_kill_timeout=10,
            log_level=LogLevels.error,
            log_dictconfig={"loggers": {"_granian": {"propagate": True}}},
            # Granian's own loader would import from the current folder first.
        ).serve(target_loader=load_application, wrap_loader=False)


def start_worker() -> int:
    """Migrate the database, then run a background worker. Returns its exit status."""
    from apps.branding.overrides import check_templates
    from apps.core import startup
    from ucap_portal.celery import run_worker

    if not settings.UCAP_REDIS_URL:
        raise ImproperlyConfigured("UCAP_REDIS_URL: not set, so `ucap-portal serve` does the background work")
    startup.prepare_database()
    startup.check_redis()
    check_templates()
    _log_startup("UCAP worker started")
    _load_views_and_finish_loading()
    return run_worker()


def load_application() -> Any:
    """Return the application for one server process, and start the embedded worker if there is no Redis."""
    collect_less_often()
    django.setup()
    from ucap_portal.celery import start_embedded_worker
    from ucap_portal.gateway.application import Gateway

    stop_worker = None if settings.UCAP_REDIS_URL else start_embedded_worker()
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    application = get_wsgi_application()
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    _load_views_and_finish_loading()
    return Gateway(application, on_shutdown=stop_worker)


def _load_views_and_finish_loading() -> None:
    import_module(settings.ROOT_URLCONF)
    finish_loading()


def _log_startup(message: str) -> None:
    logging.captureWarnings(True)
    logger.info(message)
    if settings.SERVES_HTTPS and "console" in settings.EMAIL_BACKEND:
        logger.warning(
            "UCAP_EMAIL_URL is not set, so mail, with its codes and links, is printed and not sent."
        )


def _stop_with_parent() -> None:
    """Kill this process when its parent dies, or it would go on serving on the next server's port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGKILL)


def _check_port_is_free(host: str, port: int) -> None:
    """Refuse a port that is in use. Granian sets SO_REUSEPORT, so it would share it with another portal."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ImproperlyConfigured(f"UCAP_BIND (--bind): cannot listen on {host}:{port}: {reason}") from None
