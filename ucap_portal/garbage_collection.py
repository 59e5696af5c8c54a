"""Makes Python look for reference cycles less often."""

import gc

# At the default of 700, collecting takes a sixth of the time to start, and recurs all through a batch.
NEW_OBJECTS_PER_COLLECTION = 20_000


def collect_less_often() -> None:
    gc.set_threshold(NEW_OBJECTS_PER_COLLECTION)
