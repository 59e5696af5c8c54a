"""Closes a process's crawlers before it exits, because a container's spool is deleted with it."""

import multiprocessing.util
import os
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType

_closers: dict[Callable[[], None], multiprocessing.util.Finalize] = {}
_terminating = False


def register(close: Callable[[], None]) -> None:
    """Have `close` called when this process exits."""
    # Unlike `atexit`, this also runs at the end of a `multiprocessing` child, and never in another process.
    # `Finalize` is undocumented and has no public equivalent. If it is removed, importing this module fails.
    _closers[close] = multiprocessing.util.Finalize(None, close, exitpriority=-1)
    # Celery's prefork children end with `os._exit`, so only its signal announces their end.
    if celery_signals := sys.modules.get("celery.signals"):
        celery_signals.worker_process_shutdown.connect(_on_celery_child_exit, weak=False)


def unregister(close: Callable[[], None]) -> None:
    if finalizer := _closers.pop(close, None):
        finalizer.cancel()


def is_terminating() -> bool:
    """Return whether this process has received SIGTERM and is closing its crawlers."""
    return _terminating


def update_signal_handler() -> None:
    """Handle SIGTERM only while a crawler runs, and only if it would otherwise kill the process outright."""
    if threading.current_thread() is threading.main_thread():
        current = signal.getsignal(signal.SIGTERM)
        if _closers and current is signal.SIG_DFL and not _terminating:
            signal.signal(signal.SIGTERM, _on_sigterm)
        elif not _closers and current is _on_sigterm:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _on_sigterm(number: int, frame: FrameType | None) -> None:
    global _terminating
    if signal.getsignal(signal.SIGTERM) is not _on_sigterm:
        return  # A later handler passed the signal on. When to stop is its decision.
    _terminating = True
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # Close in a thread and wait only briefly, since the interrupted code may hold a lock that closing needs.
    closer = threading.Thread(target=_close_and_terminate, name="ucap-sigterm", daemon=False)
    closer.start()
    closer.join(1)


def _on_celery_child_exit(**details: object) -> None:
    # Close in a thread, because Celery's SIGTERM raises SystemExit in this one. The finalizers then wait.
    closer = threading.Thread(target=_close_all, name="ucap-exit")
    closer.start()
    closer.join()


def _close_all() -> None:
    for close in list(_closers):
        close()


def _close_and_terminate() -> None:
    try:
        _close_all()
    finally:
        signal.raise_signal(signal.SIGTERM)
        os._exit(128 + signal.SIGTERM)  # A container's first process is immune to the default action.


os.register_at_fork(after_in_child=_closers.clear)
