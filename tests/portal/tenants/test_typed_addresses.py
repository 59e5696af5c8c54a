"""Every field that takes a site's address reads it with one parser, and allows its own subset."""

import pytest
from django import forms
from rest_framework import serializers

from apps.exclusions.forms.base import AddressField
from apps.tenants import sites
from apps.tenants.api.serializers.fields import OriginField, PastedOriginField, SitePatternField
from apps.tenants.forms.site.sites import NewSiteForm

SITE = "https://example.org"
DOMAIN = "*.example.org"
NO = None


def add_site(text):
    form = NewSiteForm({"origin": text, "scope": "origin"})
    return sites.pattern(form.site) if form.is_valid() else NO


READERS = {
    "API origin": lambda text: OriginField().run_validation(text).origin,
    "site pattern": lambda text: sites.pattern(SitePatternField().run_validation(text)),
    "report": lambda text: PastedOriginField().run_validation(text),
    "exclusion": lambda text: AddressField().clean(text).origin,
    "add a site": add_site,
}


def everywhere(result):
    return [result] * len(READERS)


def only_as_a_page(result):
    return [NO, NO, result, result, result]


# What is typed, and what each of READERS makes of it.
TABLE = [
    ("example.org", everywhere(SITE)),
    ("  Example.ORG  ", everywhere(SITE)),
    ("example.org.", everywhere(SITE)),
    ("HTTPS://example.org/", everywhere(SITE)),
    ("http://example.org", everywhere(SITE)),
    ("http://example.org:80/", everywhere(SITE)),
    ("//example.org", everywhere(SITE)),
    ("example.org:443", everywhere(SITE)),
    ("example.org/#top", everywhere(SITE)),
    ("<https://example.org>", everywhere(SITE)),
    ('"example.org"', everywhere(SITE)),
    ("'https://example.org/'", everywhere(SITE)),
    ("\ufeffhttps://example.org\u200b", everywhere(SITE)),
    ("Bücher.example", everywhere("https://xn--bcher-kva.example")),
    ("example.org:8443", everywhere(f"{SITE}:8443")),
    ("example.org/shop", only_as_a_page(SITE)),
    ("https://example.org/@ada?x=1#y", only_as_a_page(SITE)),
    ("example.org?next=https://other.example", only_as_a_page(SITE)),
    ("example.org/web/https://other.example", only_as_a_page(SITE)),
    ("example.org:80", [*[f"{SITE}:80"] * 4, SITE]),
    ("http://example.org:443", [*["http://example.org:443"] * 4, SITE]),
    ("http://example.org:8080", [*["http://example.org:8080"] * 4, NO]),
    ("192.0.2.1", [*["https://192.0.2.1"] * 4, NO]),
    ("[2001:db8::1]", [*["https://[2001:db8::1]"] * 4, NO]),
    ("localhost", [*["https://localhost"] * 4, NO]),
    ("*.example.org", [NO, DOMAIN, NO, "https://*.example.org", DOMAIN]),
    ("https://*.Example.org/", [NO, DOMAIN, NO, "https://*.example.org", DOMAIN]),
    ("ada@example.org", [NO, NO, NO, SITE, NO]),
    ("https://other.example:secret@example.org/", [NO, NO, NO, SITE, NO]),
    ("/example.org", [SITE, SITE, SITE, NO, NO]),
    ("ftp://example.org", everywhere(NO)),
    ("example .org", everywhere(NO)),
    ("example.org:http", everywhere(NO)),
    ("https://", everywhere(NO)),
    ("<>", everywhere(NO)),
]


def read(reader, text):
    try:
        return reader(text)
    except (forms.ValidationError, serializers.ValidationError):
        return NO


@pytest.mark.parametrize(("typed", "expected"), TABLE)
def test_each_field_reads_what_people_type(typed, expected):
    results = {name: read(reader, typed) for name, reader in READERS.items()}
    assert results == dict(zip(READERS, expected, strict=True))


@pytest.mark.parametrize(("typed", "expected"), TABLE)
def test_a_filter_takes_a_link_for_its_site(typed, expected):
    site = read(lambda text: sites.pattern(SitePatternField(allow_link=True).run_validation(text)), typed)
    assert site == (expected[1] or expected[2])


def test_a_final_quote_is_part_of_the_path_unless_it_closes_one():
    assert sites.parse_address("example.org/the-smiths'").target.path == "/the-smiths'"
    assert sites.parse_address("'example.org/the-smiths'").target.path == "/the-smiths"
