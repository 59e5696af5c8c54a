import os
import random
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from django import forms
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.template.loader import render_to_string
from django.test import override_settings
from rest_framework import serializers

from apps.branding import colours, overrides
from tests.portal.cases.desk import complain
from tests.portal.visitors import Visitor, member_of, staff_member
from ucap_portal.settings import branding

ROOT = Path(__file__).parents[3]
LINKS = {
    "UCAP_TERMS_URL": "https://bots.example.net/terms?a=1&b=2",
    "UCAP_PRIVACY_URL": "https://bots.example.net/privacy",
    "UCAP_IMPRINT_URL": "https://bots.example.net/imprint",
}
LOGO = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 3"><rect width="9" height="3"/></svg>'


def contrast(*pair):
    """WCAG 2's ratio."""

    def luminance(colour):
        parts = [part / 255 for part in bytes.fromhex("ffffff" if colour == "#fff" else colour[1:])]
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    darker, lighter = sorted(map(luminance, pair))
    return (lighter + 0.05) / (darker + 0.05)


def schemes(css):
    """The variables of the light scheme, and of the dark."""
    rules = re.findall(r":root {(.*?)}", css, re.DOTALL)[:2]
    return [dict(re.findall(r"--([\w-]+): (#\w+)", rule)) for rule in rules]


def test_text_is_readable_with_any_accent():
    css, rng = (ROOT / "static/site.css").read_text(), random.Random(17)
    subtitle = re.search(r"\.brand small {.*?color: (#\w+)", css)[1]
    corners = [bytes([r, g, b]) for r in (0, 128, 255) for g in (0, 128, 255) for b in (0, 128, 255)]
    for accent in corners + [rng.randbytes(3) for _ in range(100)]:
        derived = schemes(colours.build_stylesheet(f"#{accent.hex()}"))
        for ours, theirs in zip(schemes(css), derived, strict=True):
            behind = [name for name in ours if name in ("paper", "card", "panel") or name.endswith("-wash")]
            pairs = [(theirs["link"], ours[name]) for name in behind]
            pairs += [(theirs["action"], ours["on-action"]), (theirs["masthead"], subtitle)]
            assert len(pairs) >= 10
            assert min(contrast(*pair) for pair in pairs) >= 4.5, accent.hex()


def test_an_accent_that_is_readable_is_kept():
    assert schemes(colours.build_stylesheet("#1a56db"))[0]["action"] == "#1a56db"


def test_pages_link_the_logo_and_the_accent_only_when_set(tmp_path):
    visitor = Visitor()
    assert "/branding/" not in visitor.get("/bot").response.text
    assert visitor.get("/branding/logo").status == 404
    (logo := tmp_path / "Logo.SVG").write_bytes(LOGO)
    with override_settings(UCAP_LOGO=logo, UCAP_ACCENT_COLOR="#ffee00"):
        tree = visitor.get("/no-such-page").tree
        image = visitor.get(tree.cssselect(".brand img")[0].get("src")).response
        sheet = visitor.get(tree.cssselect("link[href*=accent]")[0].get("href")).response
    assert (image.content, image.headers["Content-Type"]) == (LOGO, "image/svg+xml")
    assert "sandbox" in image.headers["Content-Security-Policy"]
    assert "immutable" in sheet.headers["Cache-Control"]
    assert "--action" in sheet.text
    assert not tree.cssselect("style, [style]")


def list_email_fields():
    """Every field of every form class that validates an email address, or is named like one."""
    for path in (ROOT / "apps").glob("*/forms/**/*.py"):
        import_module(".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"))
    waiting = [forms.Form]
    while waiting:
        form = waiting.pop()
        waiting += form.__subclasses__()
        for name, field in form.base_fields.items() if form.__module__.startswith("apps.") else ():
            validates = isinstance(getattr(field, "_serializer_field", None), serializers.EmailField)
            named = isinstance(field, forms.CharField) and name.endswith("email")
            if (validates or named or isinstance(field, forms.EmailField)) and not field.widget.is_hidden:
                yield form, name, field


@override_settings(**LINKS)
def test_every_email_field_has_the_legal_links(owner):
    found = list(list_email_fields())
    assert len(found) >= 9
    for form, name, field in found:
        bound = type("Alone", (forms.Form,), {name: field})()[name]
        text = render_to_string("forms/field.html", {"field": bound}).replace("&amp;", "&")
        assert all(f'href="{url}"' in text for url in LINKS.values()), f"{form.__name__}.{name}"

    # No template may go round `forms/field.html`.
    names = "|".join({name for _, name, _ in found})
    by_hand = re.compile(rf"<input(?![^>]*hidden)[^>]*email|{{{{ *\w*form\.({names}) *}}}}")
    assert [path for path in (ROOT / "templates").rglob("*.html") if by_hand.search(path.read_text())] == []

    public = ("/bot", "/stop", "/complaint", "/account/signup/", "/account/login/")
    pages = [*map(Visitor().get, public), member_of(owner).get("settings/members/invite")]
    for page in [*pages, staff_member("administrator").get("people/new")]:
        assert set(page.all("form .legal a")) == {"Terms", "Privacy", "Imprint"}, page.path
        assert {"Terms", "Privacy", "Imprint"} <= set(page.all("footer a"))


def with_templates(folder):
    [engine] = settings.TEMPLATES
    return override_settings(
        UCAP_TEMPLATE_DIR=folder, TEMPLATES=[engine | {"DIRS": [folder, *engine["DIRS"]]}]
    )


def test_each_promised_block_can_be_overridden(tmp_path, mailbox, clock):
    manual = (ROOT / "docs/operators/branding.md").read_text()
    promised = re.findall(r"^\| `(\S+\.(?:html|txt))` \| `(\w+)` \|", manual, re.MULTILINE)
    assert len(promised) >= 5
    for name, block in promised:
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        text = path.read_text() if path.exists() else f'{{% extends "{name}" %}}'
        path.write_text(f"{text}{{% block {block} %}}OURS-{block}{{% endblock %}}")
    with with_templates(tmp_path):
        overrides.check_templates()
        shown = Visitor().get("/bot").response.text
        complain()
        clock.advance(seconds=1)
    shown += "".join(mail.get_content() for mail in mailbox.messages)
    assert [block for _, block in promised if f"OURS-{block}" not in shown] == []


def test_a_broken_template_is_named(tmp_path):
    (tmp_path / "base.html").write_text("{% block banner %}")
    with with_templates(tmp_path), pytest.raises(ImproperlyConfigured, match=r"base\.html: Unclosed tag"):
        overrides.check_templates()


def test_the_folder_supplies_templates_and_static_files(tmp_path):
    (tmp_path / "static").mkdir()
    script = "import ucap_portal.settings as s; print(s.TEMPLATES[0]['DIRS'][0], s.STATICFILES_DIRS[-1][1])"
    environment = os.environ | {"UCAP_TEMPLATE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.split() == [str(tmp_path), str(tmp_path / "static")]


def test_settings_are_read_as_typed_or_refused(tmp_path):
    assert {branding._hex_colour(text) for text in ("#FFAA00", "ffaa00", "#fa0")} == {"#ffaa00"}
    for parse, text in [
        (branding._hex_colour, "red; }"),
        (branding._link, "javascript:alert(1)"),
        (branding._link, "https://"),
        (branding._logo_file, "https://bots.example.net/logo.png"),
        (branding._logo_file, str(tmp_path / "missing.png")),
        (branding._folder, str(tmp_path / "missing")),
    ]:
        with pytest.raises((ValueError, OSError)):
            parse(text)
