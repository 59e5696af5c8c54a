"""Uploads of archives, and of several files at once."""

import bz2
import gzip
import lzma
import tempfile
import threading

import pytest

from apps.logchecks import limits
from apps.logchecks.models import Line, LogCheck
from tests.portal import world
from tests.portal.logchecks.logs import BROWSER, line, rows, upload
from tests.portal.visitors import member_of
from tests.support.archives import tar_of, zip_of

PICTURE = b"\x89PNG\r\n\0\0"


@pytest.fixture
def me(owner, fleet):
    return member_of(owner)


def log(path, visitors=1):
    visitor = line("/my-account", address="198.51.100.7", agent=BROWSER)
    return "\n".join([*[visitor] * visitors, line(path)]).encode()


def upload_all(visitor, files):
    return visitor.get("log-checks").press("Check", files=[("file", each) for each in files.items()])


def places():
    return list(Line.objects.order_by("position").values_list("file", "number", "target"))


def test_each_row_names_its_file_and_nothing_else_reaches_the_disk(me, monkeypatch):
    monkeypatch.setattr(tempfile, "_mkstemp_inner", None)
    members = {"logs/b.log.bz2": bz2.compress(log("/b", 2)), "logo.png": PICTURE}
    files = {"a.log": log("/a", 30_000), "old.zip": zip_of(members), "c.log": log("/c") + b"\noops", "d": b""}
    page = upload_all(me, files)
    assert places() == [("a.log", 30_001, "/a"), ("old.zip/logs/b.log.bz2", 3, "/b"), ("c.log", 2, "/c")]
    assert "old.zip/logs/b.log.bz2" in rows(page)[1]
    assert "a.log and 3 more" in page.text
    assert "old.zip/logo.png" in page.all("#unread-files")[0]
    assert "(in c.log)" in page.text
    assert "198.51.100.7" not in world.dump_database()


def test_the_rows_of_one_file_do_not_repeat_its_name(me):
    page = upload(me, lzma.compress(log("/a")), "access.log.xz")
    assert "access.log.xz" not in rows(page)[0]
    assert not page.all("#unread-files")


def test_a_check_that_is_full_says_in_which_file_it_stopped(me, monkeypatch):
    monkeypatch.setattr(limits, "MAX_KEPT_LINES", 1)
    page = upload_all(me, {"a.log": log("/a"), "b.log": log("/b", 4), "c.log": log("/c", 20_000)})
    assert "line 4 of b.log" in page.text
    assert LogCheck.objects.get().lines_read == 6


@pytest.mark.parametrize(
    ("files", "limit", "message"),
    [
        ({"a.zip": zip_of({"b.log": log("/b")})[:90], "c.log": log("/c", 20_000)}, None, "cut short"),
        ({"a.png": PICTURE, "b.png": PICTURE}, None, "None of the files"),
        ({"a.tgz": gzip.compress(tar_of({"a.log": b"x" * 30_000_000}))}, None, "far more than any log"),
        (dict.fromkeys("abc", log("/a")), ("MAX_FILE_BYTES", 2 * len(log("/a"))), "larger than 200 MB"),
        (dict.fromkeys(map(str, range(101)), log("/a")), None, "at most 100 files"),
    ],
    ids=["cut", "no logs", "bomb", "large together", "too many"],
)
def test_files_that_cannot_be_taken_say_why_and_leave_nothing(me, monkeypatch, files, limit, message):
    if limit:
        monkeypatch.setattr(limits, *limit)
    page = upload_all(me, files)
    assert (page.status in (400, 413), message in page.text) == (True, True)
    assert not LogCheck.objects.exists()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("log-upload")]


def test_an_upload_that_breaks_off_ends_its_thread(me):
    start = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.zip"\r\n\r\n'
    me.get("log-checks")
    reply = me.http.post(
        f"{me.home}log-checks",
        content=start + zip_of({"a.log": log("/a")})[:90],
        headers={"Content-Type": "multipart/form-data; boundary=b"},
    )
    assert reply.is_client_error
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("log-upload")]


@pytest.mark.full
def test_the_script_sends_every_file_and_limits_them_together(me, chromium):
    tab = chromium.tab(me)
    tab.goto("log-checks")
    files = {"a.log": log("/a"), "b.zip": zip_of({"b.log": log("/b")})}
    chosen = [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
    for limit, most, message in [("mostFiles", 1, "at most 100"), ("mostBytes", 400, "larger than 200 MB")]:
        tab.set_input_files("[type=file]", chosen)
        tab.evaluate(f"document.querySelector('[type=file]').dataset.{limit} = {most}")
        tab.click("text=/^Check$/")
        assert message in tab.inner_text(".error-summary")
        tab.reload()
    tab.set_input_files("[type=file]", chosen)
    tab.click("text=/^Check$/")
    tab.wait_for_selector("text=b.zip/b.log")
    assert places() == [("a.log", 2, "/a"), ("b.zip/b.log", 2, "/b")]
