import re
from contextlib import contextmanager

import pytest
from django.urls import get_resolver


def all_routes(patterns=None, prefix="/"):
    """Each route, spelled like /o/{organisation}/cases, with its view class if it has one."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        path = prefix + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", str(pattern.pattern))
        if hasattr(pattern, "url_patterns"):
            yield from all_routes(pattern.url_patterns, path)
        else:
            yield path, getattr(pattern.callback, "view_class", None)


@contextmanager
def without_view_permissions():
    """Turn off the views' early refusals, which leaves the checks in `actions` and `access`."""
    with pytest.MonkeyPatch.context() as patch:
        for _, view in all_routes():
            for name in ("permission", "post_permission"):
                if getattr(view, name, None):
                    patch.setattr(view, name, None)
        yield
