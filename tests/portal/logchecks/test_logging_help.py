"""What `/help/logging` tells someone who has no server of their own."""

import io
from uuid import uuid4

from tests.portal.visitors import Visitor
from ucap.logs import LogReader


def test_each_link_in_the_contents_leads_to_a_section():
    page = Visitor().get("/help/logging")
    assert page.all("main nav a")[:2] == ["Shared hosting", "Behind a CDN"]
    for link in page.tree.cssselect("main nav a"):
        assert page.all(f"h2{link.get('href')}")


def test_a_line_in_the_format_given_for_fastly_is_read():
    [line] = [code for code in Visitor().get("/help/logging").all(".copyable code") if code.startswith("%h")]
    request_id = str(uuid4())
    for directive, value in {
        "%h %l %u %t": "203.0.113.9 - - [02/Dec/2026:09:30:00 +0000]",
        "%r": "GET /shop HTTP/1.1",
        "%>s %b": "200 512",
        "%{Referer}i": "(null)",
        "%{User-Agent}i": "SearchBot/1.0",
        "%{Crawler-Request-ID}i": request_id,
        "%{Host}i": "example.org",
    }.items():
        line = line.replace(directive, value)
    [entry] = LogReader(io.BytesIO(line.encode()))
    assert (str(entry.request_uuid), entry.host, entry.source_ip) == (
        request_id,
        "example.org",
        "203.0.113.9",
    )
