import json
from pathlib import Path

ROOT = Path(__file__).parents[2]


def callers(portal, site):
    """Sessions and tokens of every kind for a portal in another process, and the routes of its pages."""
    script = (
        f"import sys; sys.path.append({str(ROOT)!r}); "
        f"from tests.processes.inside import describe; describe({site.claim_uuid!r})"
    )
    return json.loads(portal.command("shell", "--command", script))
