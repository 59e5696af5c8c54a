"""Keeps Python's search for reference cycles from slowing a start or pausing a call."""

import gc

# At the default of 700, collecting takes a sixth of the time to start.
_NEW_OBJECTS_PER_COLLECTION = 20_000
_DEFAULT_THRESHOLDS = gc.get_threshold()


def collect_less_often() -> None:
    """Speed up loading. A process that goes on to serve must call `finish_loading`."""
    gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)


def finish_loading() -> None:
    """Exempt what is loaded from collection, which would pause a call for tens of milliseconds.

    The usual rate returns, since a cycle can hold a refused call's whole body.
    """
    gc.freeze()
    gc.set_threshold(*_DEFAULT_THRESHOLDS)
