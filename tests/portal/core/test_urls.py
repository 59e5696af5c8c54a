"""Routes have names, and links are built from them."""

import re
from collections import Counter
from uuid import UUID

import pytest
from django.conf import settings
from django.template import Context, Engine
from django.template.loader import render_to_string
from django.test import RequestFactory, override_settings
from django.urls import get_resolver, resolve

from apps.core.http.urls import absolute_url

# Fixed, because it is in the ids of tests, which every test process must agree on.
ORGANISATION = UUID(int=1)


def list_route_names(patterns, path="/", namespace=""):
    for pattern in patterns:
        if hasattr(pattern, "url_patterns"):
            inner = f"{namespace}{pattern.namespace}:" if pattern.namespace else namespace
            yield from list_route_names(pattern.url_patterns, f"{path}{pattern.pattern}", inner)
        else:
            yield f"{path}{pattern.pattern}", pattern.name and namespace + pattern.name


def test_every_route_has_a_name_of_its_own():
    names = dict(list_route_names(get_resolver().url_patterns))
    assert len(names) > 100
    assert [path for path, name in names.items() if not name] == []
    assert [name for name, count in Counter(names.values()).items() if count > 1] == []


@override_settings(UCAP_BASE_URL="https://portal.example")
def test_absolute_urls_start_with_the_base_url():
    expected = f"https://portal.example/o/{ORGANISATION}/cases"
    assert absolute_url("site:cases", ORGANISATION) == expected
    mail = Engine.get_default().from_string("{% absolute_url 'site:cases' organisation %}")
    assert mail.render(Context({"organisation": ORGANISATION}, autoescape=False)) == expected


@pytest.mark.parametrize(
    ("template", "path", "current"),
    [
        ("site/base.html", f"/o/{ORGANISATION}/", ["Sites"]),
        ("site/base.html", f"/o/{ORGANISATION}/sites/attempts", ["Sites"]),
        ("site/base.html", f"/o/{ORGANISATION}/cases/new", ["Cases"]),
        ("site/settings.html", f"/o/{ORGANISATION}/settings/webhooks/new", ["Settings", "Notifications"]),
        ("staff/base.html", "/staff/cases/canned-replies", ["Queue"]),
        ("staff/records/base.html", "/staff/records/reused-ids", ["Records", "Reused ids"]),
    ],
)
def test_the_navigation_marks_the_current_section(template, path, current):
    request = RequestFactory().get(path)
    request.resolver_match = resolve(path)
    page = render_to_string(template, {"request": request, "organisation": {"uuid": ORGANISATION}})
    assert re.findall(r'aria-current="page">([^<]+)', page) == current


def test_no_template_writes_out_a_path():
    written_out = re.compile(r'(?:href|action)="/|\{\{ (?:portal|request\.path) }}/')
    templates = [path for path in settings.TEMPLATES[0]["DIRS"][0].rglob("*") if path.is_file()]
    assert len(templates) > 100
    assert [path.name for path in templates if written_out.search(path.read_text())] == []
