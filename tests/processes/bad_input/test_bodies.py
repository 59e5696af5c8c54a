"""Each kind of bad body, sent to every operation that takes one and to every page."""

import gzip
import json
import re
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

import pytest
from lxml import html

from tests.support.clients import Applicant, Client, record_line

pytestmark = pytest.mark.full

JSON, NDJSON, FORM = "application/json", "application/x-ndjson", "application/x-www-form-urlencoded"
MIB = 2**20
# Two gibibytes, in 2 MB: gzip members may follow one another.
BOMB = gzip.compress(b" " * 16 * MIB) * 128
CSRF_TOKEN = "a" * 32
BAD_JSON = {
    "nested lists": b"[" * 2000 + b"]" * 2000,
    "nested objects": b'{"a":' * 40_000,
    "NUL byte": b'{"origin": "a\x00", "instance": "\x00"}',
    "escaped NUL": b'{"origin": "a\\u0000", "instance": "\\u0000"}',
    "lone surrogate": b'{"origin": "\\ud800", "instance": "\\ud800"}',
    "encoded surrogate": b'{"origin": "\xed\xa0\x80", "instance": "\xed\xa0\x80"}',
}
ENDS_ACCESS = re.compile("logout|^/account$|/delete$")
BAD_TEXT = {"NUL": "a%00b", "surrogate": "a%ED%A0%80b"}


@pytest.fixture(scope="module")
def operations(target):
    """(path, headers) of each POST that takes a body."""
    applicant = Applicant(Client(target.http), "https://applicant.example")
    tokens = {
        "/ucap/v1/authorizations/": applicant.token,
        "/ucap/": target.site.token,
        "/fleet/": target.fleet.token,
        "/staff/": target.staff_token,
    }
    found = []
    for path, methods in target.http.get("/openapi.json").json()["paths"].items():
        for media_type in methods.get("post", {}).get("requestBody", {}).get("content", ()):
            token = next(token for prefix, token in tokens.items() if path.startswith(prefix))
            headers = {"Authorization": f"Bearer {token}", "Content-Type": media_type}
            found.append((re.sub(r"\{\w+}", applicant.uuid, path), headers))
    assert len(found) > 15
    return found


@pytest.fixture(scope="module")
def pages(target):
    """(path, headers) of each page, for someone who may see it."""
    found = []
    for route in target.pages:
        path = "/" + re.sub(
            r"<(id|uuid):\w+>", str(uuid4()), route.replace("<id:organisation>", target.organisation)
        )
        if not re.search(r"[<^(]", path):
            session = target.staff_cookie if path.startswith("/staff") else target.owner_cookie
            cookies = f"{session}; {target.csrf_cookie}={CSRF_TOKEN}"
            found.append((path, {"Cookie": cookies, "X-CSRFToken": CSRF_TOKEN, "Accept": "text/html"}))
    return [(path, headers) for path, headers in found if not ENDS_ACCESS.search(path)]


@pytest.fixture(autouse=True)
def _cheaply(target):
    """By processor time and peak memory, which a busy machine does not change."""

    def spent():
        fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in target.pids]
        statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in target.pids)
        peak = max(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) * 1024
        return sum(int(each[11]) + int(each[12]) for each in fields) / 100, peak

    seconds_before, peak_before = spent()
    yield
    seconds, peak = spent()
    assert seconds - seconds_before < 15
    assert peak - peak_before < 150 * MIB


def send(target, path, headers, body, **options):
    """The server may answer, and hang up, before the body's end."""
    with closing(HTTPConnection(target.portal.bind, timeout=60)) as connection:
        with suppress(ConnectionError):
            connection.request("POST", path, body, headers, **options)
        reply = connection.getresponse()
        return reply.status, reply.read()


def assert_refused(answer, statuses, path):
    status, body = answer
    assert status in statuses, (path, body)
    assert json.loads(body)["detail"]


@pytest.mark.requirement("ABU-1")
def test_the_api_refuses_an_oversized_body(target, operations):
    for path, headers in operations:
        assert_refused(send(target, path, headers | {"Content-Length": 2**40}, b"{"), [413], path)
        endless = iter(lambda: b" " * MIB, None)
        assert_refused(send(target, path, headers, endless), [413], path)


def test_the_api_refuses_a_highly_compressed_body(target, operations):
    for path, headers in operations:
        for body in (BOMB, BOMB[: len(BOMB) // 64]):
            assert_refused(send(target, path, headers | {"Content-Encoding": "gzip"}, body), [413], path)


@pytest.mark.parametrize("kind", BAD_JSON)
def test_the_api_refuses_bad_json(target, operations, kind):
    for path, headers in operations:
        if headers["Content-Type"] == JSON:
            assert_refused(send(target, path, headers, BAD_JSON[kind]), [400, 404, 413], path)


def test_a_batch_loses_only_its_bad_lines(target):
    good = record_line("https://example.org/")
    spoilt = [good | {name: f"{good.get(name, '')}{bad}"} for name in ("method", "job") for bad in "\0\ud800"]
    spoilt.append(good | {"url": "https://example.org/\ud800"})
    nested = json.dumps(good)[:-1].encode() + b', "more": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    lines = [*BAD_JSON.values(), nested, *(json.dumps(line).encode() for line in [*spoilt, good])]
    reply = target.fleet.post("/records", content=b"\n".join(lines), headers={"Content-Type": NDJSON}).json()
    assert (reply["accepted"], len(reply["rejected"])) == (1, len(lines) - 1)


def test_pages_refuse_oversized_and_compressed_bodies(target, pages):
    multipart = {"Content-Type": "multipart/form-data; boundary=b"}
    part = b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n'
    for path, headers in pages:
        form = headers | {"Content-Type": FORM}
        for more, body in (
            ({"Content-Length": 2**40}, b"a="),
            ({}, b"a=1&" * 50_000),
            (multipart, part + b"a" * 4 * MIB),
            (multipart, (part + b"\r\n") * 5000),
        ):
            assert 300 <= send(target, path, form | more, body)[0] < 500, path
        assert send(target, path, form | {"Content-Encoding": "gzip"}, BOMB[: len(BOMB) // 8])[0] < 500, path


@pytest.mark.parametrize("kind", BAD_TEXT)
def test_bad_text_in_any_field_or_path_breaks_nothing(target, pages, kind):
    bad, forms_sent = BAD_TEXT[kind], 0
    for path, headers in pages:
        page = target.http.get(path, headers=headers)
        assert page.status_code < 500, path
        assert target.http.get(f"{path}{bad}", headers=headers).status_code < 500, path
        for form in html.fromstring(page.text or "<p>").forms if page.is_success else ():
            action = page.url.join(form.action or "").path
            if ENDS_ACCESS.search(action):
                continue
            kept = {field.name: field.value for field in form.cssselect("input[type=hidden]") if field.value}
            fields = "&".join(f"{name}={quote(kept[name]) if name in kept else bad}" for name in form.fields)
            if form.method == "GET":
                status = target.http.get(f"{action}?{fields}&cursor={bad}", headers=headers).status_code
            else:
                status, _ = send(target, action, headers | {"Content-Type": FORM}, fields)
            assert status < 500, (action, fields)
            home = "/staff/people" if path.startswith("/staff") else f"/o/{target.organisation}/log-checks"
            still_in = target.http.get(home, headers=headers).is_success
            assert still_in, f"{action} ended the caller's access, so the other pages would go untested."
            forms_sent += 1
    assert forms_sent > 10


@pytest.mark.parametrize("filling", [b"\n", b"\0"], ids=["lines", "NUL"])
def test_a_highly_compressed_log_is_refused(target, pages, filling):
    ((path, headers),) = (page for page in pages if page[0].endswith("/log-checks"))
    bomb = gzip.compress(filling * 16 * MIB) * 128
    reply = target.http.post(path, headers=headers, files={"file": ("access.log.gz", bomb)})
    assert reply.status_code == 400, reply.headers.get("Location")
    assert html.fromstring(reply.text).cssselect(".error-summary")


@pytest.mark.parametrize("parameter", ["charset=hex", "charset=idna", "name*=unknown''%41"])
def test_a_strange_charset_breaks_nothing(target, pages, parameter):
    assert target.site.request(
        "GET", "/origins?limit=%31", headers={"Content-Type": f"text/plain; {parameter}"}
    ).is_success
    ((path, headers),) = (page for page in pages if page[0].endswith("/log-checks"))
    part = (
        f'--b\r\nContent-Disposition: form-data; name="file"; filename="a"; {parameter}\r\n\r\na\r\n--b--\r\n'
    )
    multipart = {"Content-Type": f"multipart/form-data; {parameter}; boundary=b"}
    assert send(target, path, headers | multipart, part.encode())[0] < 500
