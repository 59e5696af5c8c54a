"""A site's owner is not shown the protocol's or the code's own words, on any page or in any mail."""

import re
from pathlib import Path

import pytest

from tests.portal.tour import route_of, sample_people, tour
from tests.portal.visitors import Visitor
from ucap_portal.sample.month import create_sample

JARGON = {
    "protocol word": r"(?i:\b(?:withheld|uuid\w*|instances?|tenants?)\b|\bclass: )",
    "raw key": r"(?<![\w/.=-])[a-z]+(?:_[a-z]+)+(?![\w/=-])|\b[a-z]+:(?:read|write)\b",
    "bare status code": r"(?i:\b(?:status|(?<!how your site )answered|HTTP) [1-5]\d\d\b)",
    "the operator's voice": r"(?:Probably|was) ours|Report our\b",
}
MAIL = Path(__file__).parents[2] / "templates/mail"
OWNERS_MAIL = [path for path in sorted(MAIL.rglob("*.txt")) if not path.name.startswith("staff_")]


def find_jargon(place, text):
    # This is nginx's word, which its users know.
    text = text.replace("log_format", "")
    found = ((kind, re.search(pattern, text)) for kind, pattern in JARGON.items())
    return [(place, kind, match[0]) for kind, match in found if match]


def is_for_programmers(path):
    return path.startswith(("/docs", "/help/logging")) or path.endswith(
        ("show=calls", "tokens/new", "?read-only")
    )


def test_each_kind_of_jargon_is_found():
    for text in ("class: all", "a UUIDv4", "2 instances", "not_found", "reports:write", "status 410"):
        assert find_jargon("", text), text
    assert not find_jargon("", "Not found (404) at /wp_admin/my_page, and _ucap-challenge")


@pytest.mark.slow
def test_pages_and_the_mail_that_they_cause(clock, mailbox):
    welcome = create_sample()
    owner, _ = sample_people(welcome)
    checked = owner.get("log-checks").press("Check", files={"file": ("access.log", welcome.access_log)})
    owner.get("settings/tokens/new").press("Make the token", name="Reports")
    owner.get("cases/new").press("Send report", type="other", origin="seeds.example", since="2020-01-01")
    pages = [*tour(owner, "", checked.path, each=2), *tour(Visitor(), "/bot")]
    found = [
        each
        for page in pages
        if page.is_html and not is_for_programmers(page.path)
        for each in find_jargon(route_of(page.path), page.text)
    ]
    assert len({route_of(page.path) for page in pages}) > 40

    assert "Your report about seeds.example" in mailbox.wait_for(owner.user.email, "was received")["Subject"]
    for mail in mailbox.to(owner.user.email):
        found += find_jargon(mail["Subject"], f"{mail['Subject']} {mail.get_content()}")
    assert not found, "\n".join(map(str, sorted(set(found))))


@pytest.mark.parametrize("template", OWNERS_MAIL, ids=lambda path: path.name)
def test_every_mail_template(template):
    source = template.read_text()
    assert find_jargon(template.name, re.sub(r"{%.*?%}|{{.*?}}|{#.*?#}", "…", source)) == []
    subject = re.search(r"{% block subject %}(.*?){% endblock", source)
    assert not subject or "uuid" not in subject[1]
