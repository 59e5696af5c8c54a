"""What the portal reads out of a mail. Set FUZZ_ROUNDS for a longer run of the fuzzers."""

import json
import os
import random
from datetime import UTC, datetime

import pytest

from apps.inbox import automatic, xarf
from apps.inbox.contents import read_contents
from apps.inbox.credentials import remove_credentials
from apps.inbox.mentions import find_mentions
from apps.inbox.parsing import parse_mail
from apps.inbox.quoting import split_reply
from tests.portal.inbox.letters import (
    AUTHENTICATED,
    SENDER,
    XARF,
    bounce_of,
    letter,
    xarf_mail,
    yaml_xarf_mail,
)

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "150"))


@pytest.fixture(autouse=True)
def _reset_portal():
    """These tests use no database."""


@pytest.fixture(autouse=True)
def _inbox():
    """Nor the clock."""


def test_html_becomes_text():
    html = "<style>p{}</style><p>Stop &lt;b&gt;<script>x()</script><img src=t><pre>GET /a\nGET /b</pre>"
    assert parse_mail(letter(html, subtype="html")).text == "Stop <b>\n\nGET /a\nGET /b"


def test_a_links_address_is_kept_unless_its_words_give_it():
    html = (
        '<a href="https://blog.example/a">My <b>blog</b></a> and '
        '<a href="https://shop.example/">shop.example</a> <a href="javascript:x()">too</a>'
    )
    text = parse_mail(letter(html, subtype="html")).text
    assert text == "My blog <https://blog.example/a> and shop.example too"


@pytest.mark.parametrize(
    "date", ["Wed, 04 Mar 2026 09:00:00 +0100", "Mar  4 2026 08:00:00", "2026-03-04T08:00:00Z"]
)
def test_xarf_in_yaml_is_read(date):
    contents = read_contents(parse_mail(yaml_xarf_mail(date)), is_reply=False)
    report = contents.report
    assert (report.type, report.contact) == ("suspected_unauthorized_security_scan", "noc@shop.example")
    assert report.since == datetime(2026, 3, 4, 8, tzinfo=UTC)
    assert contents.mentions[:2] == (["https://www.shop.example"], ["203.0.113.9"])


def test_text_is_read_in_its_charset_and_from_every_inline_part():
    raw = (
        b"From: =?iso-8859-1?q?Jos=E9?= <Ana@Shop.Example>\nSubject: =?utf-8?b?wqFQYXJlIQ==?= \xc3\xb1\n"
        b"Content-Type: multipart/mixed; boundary=b\n\n"
        b"--b\nContent-Type: text/plain; charset=iso-8859-1\n\nca\xf1a \x80\x00\n"
        b"--b\nContent-Type: image/png\n\nx\n"
        b"--b\nContent-Type: text/plain; charset=nonsense\n\n\xc3\xa9\n--b--\n"
    )
    for spelling in (raw, raw.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf\n" + raw):
        mail = parse_mail(spelling)
        assert (mail.sender, mail.subject, mail.text) == (SENDER, "¡Pare! ñ", "caña €\n\né")
        assert mail.files == [("attachment.png", b"x")]


def test_what_is_malformed_or_past_a_limit_is_unreadable_but_keeps_its_headers():
    head = b"Subject: Hello\nContent-Type: multipart/mixed; boundary=b\n\n"
    nested = b"Subject: Hello\n" + b"Content-Type: message/rfc822\n\n" * 5000
    for raw in (head + b"No boundary.", head + b"--b\n\nx\n" * 50_000, nested):
        mail = parse_mail(raw)
        assert (mail.readable, mail.subject) == (False, "Hello")
    assert not parse_mail(b"\x89PNG\r\n").readable


@pytest.mark.parametrize(
    ("text", "own"),
    [
        ("Yes.\n\nOn 2 Jan 2027, Bots <a@b.example>\nwrote:\n\n> Which?", "Yes."),
        ("Am Montag schrieb Bots:\n> Which?\nThese.\n> When?\nToday.", "These.\nToday."),
        ("Yes.\n\nFrom: Bots\nSent: Monday\nTo: Ana\nSubject: Re\n\nWhich?\n\n> Stop.\nOld.", "Yes."),
        ("Tak.\n> Which?", "Tak."),
        ("> Only a quote.", "> Only a quote."),
        ("No quote.\nAt all.", "No quote.\nAt all."),
    ],
)
def test_the_quoted_part_is_separated_and_never_dropped(text, own):
    words, quoted = split_reply(text)
    assert words == own
    assert set(text.split()) == {*words.split(), *quoted.split()}


def test_mentions_are_found_as_people_write_them():
    text = """Ask bo.li@mail.example about hxxps://Blog[.]Other.example:8443/a.php,
    (www.shop.example.) or bücher.de.
    See robots.txt, logs.zip and https://verify.bots.example.net/bot at 10:15:30, from 203.0.113.9:443.
    2001:DB8::0:1 "GET /x.com HTTP/1.1" "Chrome/120.0.0.0 (+https://agent.example/bot)" 999.1.1.1"""
    found = find_mentions([text], SENDER)
    assert found.origins == [
        "https://www.shop.example",
        "https://blog.other.example:8443",
        "https://xn--bcher-kva.de",
    ]
    assert found.addresses == ["203.0.113.9", "2001:db8::1"]


def test_no_damage_to_a_mail_raises_or_gives_text_that_cannot_be_stored():
    seeds = [
        letter("<p>a.example <pre>::1</pre>", subtype="html", files=[("é.log", b"1.2.3.4")], **AUTHENTICATED),
        letter("Yes\nOn Monday, A wrote:\n> No", Subject="é", Reply_To="B <b@c.example>"),
        xarf_mail(),
        yaml_xarf_mail(),
        letter(f"ucap_site_{'x' * 43}", files=[("a.log", b"b")]),
        bounce_of(parse_mail(letter()).message),
    ]
    scraps = [
        b"\0",
        b"\xff",
        b"\n",
        b"\r",
        b"=?",
        b"=?utf-7?q?+2AA-?=",
        b"(" * 900,
        b'"',
        b"<",
        b":",
        b";",
        b"*",
        b"@",
        b"\\ud800",
    ]
    chance = random.Random(17)
    for _ in range(ROUNDS):
        raw = bytearray(chance.choice(seeds))
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(raw))
            raw[at : at + chance.choice([0, 0, 1, 20])] = chance.choice(scraps)
        mail = parse_mail(remove_credentials(bytes(raw)))
        contents = read_contents(mail, is_reply=True)
        automatic.classify(mail)
        automatic.is_sender_authenticated(mail)
        texts = [mail.subject, mail.sender, mail.message_id, contents.text, contents.quoted]
        texts += [*(file.name for file in contents.files), *(automatic.read_failure(mail) or ())]
        assert b"\0" not in "".join(texts).encode(), raw


def test_an_xarf_field_of_any_type_is_survived():
    odd = [None, True, -1, 1e308, "", "\0\ud800", "0001-01-01T00:00:00+23:00", [], [1, {"payload": "é"}], {}]
    for name in XARF:
        for value in odd:
            report = xarf.read_report(XARF | {name: value})
            assert (
                "\\u0000"
                not in json.dumps([report.fields, report.description], ensure_ascii=False).encode().decode()
            )
