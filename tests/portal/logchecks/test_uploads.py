import gzip
import json
import tempfile
from pathlib import Path
from uuid import uuid4

import pytest
from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import connection

from apps.core.jobs.scheduling import Job
from apps.logchecks import checking, limits, tasks, uploads
from apps.logchecks.models import Batch, Line, LogCheck
from apps.logchecks.snippets import SNIPPETS
from tests.portal import world
from tests.portal.logchecks.logs import BROWSER, crawled, line, paste, results, upload
from tests.portal.visitors import Visitor, member_of
from tests.portal.world import ago
from tests.support.examples import code_blocks
from tests.support.waiting import eventually

SAMPLES = Path(__file__).parents[2] / "sdk/logs"


@pytest.fixture
def me(owner, fleet):
    return member_of(owner)


def many_lines(count=limits.MAX_LINES_CHECKED_INLINE + 1):
    return "\n".join(line(f"/{number}?key=s3cret", host="example.org") for number in range(count)).encode()


def test_every_sample_is_read_without_being_told_its_format(me):
    for name, expected in json.loads((SAMPLES / "expected.json").read_text()).items():
        upload(me, gzip.compress((SAMPLES / name).read_bytes()), name)
        lines = Line.objects.filter(log_check__file_name=name).order_by("position")
        assert [str(each.request_uuid) for each in lines] == [each["request_uuid"] for each in expected]


def test_only_the_crawlers_lines_are_stored_and_no_file_or_transaction_is_open_meanwhile(
    me, fleet, monkeypatch
):
    visitor = line("/my-account", address="198.51.100.7", agent=BROWSER)
    other_crawler = (
        line("/my-account", uuid=str(uuid4()), agent="Other") + r' "\x22https://other.example\x22"'
    )
    log = "\n".join([*[visitor] * 30_000, line("/a", uuid=crawled(fleet, "/a")), visitor[:70], other_crawler])
    in_transaction, receive = [], uploads.FilteringUploadHandler.receive_data_chunk
    monkeypatch.setattr(tempfile, "_mkstemp_inner", None)
    monkeypatch.setattr(
        uploads.FilteringUploadHandler,
        "receive_data_chunk",
        lambda *given: in_transaction.append(connection.in_atomic_block) or receive(*given),
    )
    page = upload(me, log.encode())
    assert (len(in_transaction) > 50, any(in_transaction)) == (True, False)
    assert results(page) == ["Exact match"]
    assert "30,003 lines" in page.text
    assert "1 line could not be read" in page.text
    assert "left out 1 from other" in page.text
    stored = world.dump_database() + repr([session.get_decoded() for session in Session.objects.all()])
    assert "198.51.100.7" not in stored
    assert "my-account" not in stored


def test_an_unreadable_line_is_named_by_its_number_and_kept_in_no_cookie(me):
    cookies = set(me.get("log-checks").visitor.http.cookies)
    page = paste(me, line("/a"), line("/reset?token=s3cret&next=s3cret", agent=BROWSER)[:90])
    assert set(me.http.cookies) == cookies
    assert page.all("#unreadable ~ table tbody th") == ["2"]
    assert "/reset" not in page.text


def test_one_file_sent_twice_is_checked_once_but_another_of_its_name_and_size_is_checked(me):
    form, at = me.get("log-checks"), world.ago(hours=1)
    first, again, other = (
        form.press("Check", files={"file": ("access.log", line(path, at).encode())}, text="").path
        for path in ("/a", "/a", "/b")
    )
    assert first == again != other
    assert LogCheck.objects.count() == 2


def test_a_large_log_is_checked_in_the_background(me):
    path = upload(me, many_lines()).path
    assert eventually(lambda: results(me.get(path))) == ["No match"] * 50


def test_a_lost_task_and_a_crash_only_delay_the_result(me, paused, monkeypatch):
    monkeypatch.setattr(Job, "enqueue", lambda job: None)
    monkeypatch.setattr(limits, "BATCH_LINES", 150)
    page = upload(me, many_lines())
    assert "checked 0 of 201" in page.all("[data-live]")[0]
    assert "s3cret" not in world.dump_database()

    with monkeypatch.context() as crashing:
        crashing.setattr(checking, "insert_lines", None)
        with pytest.raises(TypeError):
            world.run_job(tasks.check_logs)
    world.run_concurrently(2, lambda _: tasks.check_logs.work())
    assert (LogCheck.objects.get().counts, Line.objects.count()) == ({"not_recognised": 201}, 201)
    assert not Batch.objects.filter(is_checked=False).exists()
    assert not me.get(page.path).all("[data-live]")


def test_a_batch_that_always_fails_is_given_up(me, paused):
    path = upload(me, many_lines()).path
    Batch.objects.update(tries=checking.MAX_TRIES)
    world.run_job(tasks.check_logs)
    assert ("could not finish" in me.get(path).text, Batch.objects.exists()) == (True, False)


def test_results_are_deleted_after_a_day_on_request_or_when_there_are_too_many(me, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHECKS_KEPT", 2)
    first, second, third = (paste(me, line("/a")) for _ in range(3))
    assert [me.get(page.path).status for page in (first, second, third)] == [404, 200, 200]
    third.press("Delete it now")
    LogCheck.objects.filter(pk=second.path[-36:]).update(expires_at=ago(seconds=1))
    assert me.get(second.path).status == me.get(third.path).status == 404
    tasks.delete_old_checks()
    assert not LogCheck.objects.exists()
    assert not Line.objects.exists()


@pytest.mark.parametrize(
    ("content", "limit", "message"),
    [
        (b"", None, "empty"),
        (b"\x89PNG\r\n\0\0", None, "no known log format"),
        (gzip.compress(many_lines())[:-20], None, "cut short"),
        (gzip.compress(bytes(3_000_000)), ("MAX_UNPACKED_LENGTH", 2_000_000), "longer than 2,000,000"),
        (many_lines(), ("MAX_CPU_SECONDS", -1), "too long to read"),
        (many_lines(), ("MAX_UPLOAD_SECONDS", -1), "took too long"),
        (many_lines(), ("MAX_FILE_BYTES", 1000), "larger than 200 MB"),
        (bytes(4 * limits.MB), ("MAX_FILE_BYTES", 1000), "larger than 200 MB"),
    ],
    ids=["empty", "picture", "cut", "bomb", "slow to read", "slow to send", "large", "declared large"],
)
def test_a_file_that_cannot_be_taken_says_why_and_leaves_nothing(me, monkeypatch, content, limit, message):
    if limit:
        monkeypatch.setattr(limits, *limit)
    page = upload(me, content)
    assert (page.status in (400, 413), message in page.text) == (True, True)
    assert not LogCheck.objects.exists()


def test_the_form_says_what_is_missing_and_keeps_what_was_typed(me):
    assert "Choose a file" in paste(me, " ").errors[0]
    assert "not both" in upload(me, b"x", text="y").errors[0]
    assert paste(me, "hello there").all("[name=text]") == ["hello there"]
    assert "SearchBot" in paste(me, line("/", agent=BROWSER)).all(".empty")[0]


def test_a_log_with_too_many_requests_is_checked_as_far_as_it_fits(me, monkeypatch):
    monkeypatch.setattr(limits, "MAX_KEPT_LINES", 3)
    page = upload(me, many_lines())
    assert (len(results(page)), "stopped after line 3," in page.text) == (3, True)


def test_quota_and_uploads_at_once(me, monkeypatch):
    tenant_id = me.user.membership_set.get().tenant_id
    with uploads.reserve_upload_slot(tenant_id), uploads.reserve_upload_slot(tenant_id):
        assert paste(me, line("/a")).status == 429
    monkeypatch.setattr(limits, "CHECKS", limits.CHECKS._replace(per_tenant=1))
    assert [paste(me, line("/a")).status for _ in range(2)] == [200, 429]


def test_a_post_needs_its_token_its_origin_and_a_sign_in(me):
    token = me.get("log-checks").tree.cssselect("[name=csrfmiddlewaretoken]")[0].value
    url, files = f"{me.home}log-checks", {"file": ("a.log", many_lines(1))}
    signed = {"csrfmiddlewaretoken": token}
    assert me.http.post(url, files=files).status_code == 403
    assert (
        me.http.post(url, data=signed, files=files, headers={"Origin": "https://a.example"}).status_code
        == 403
    )
    stranger = Visitor().http
    sent = stranger.post(url, data={"text": "198.51.100.7"}, follow_redirects=False)
    assert sent.headers["Location"].startswith(settings.LOGIN_URL)
    assert "198.51.100.7" not in repr([session.get_decoded() for session in Session.objects.all()])
    assert not LogCheck.objects.exists()


def test_the_help_page_has_the_settings_that_are_tested_on_real_servers():
    shown = Visitor().get("/help/logging").tree.cssselect(".copyable code")
    for name in ("nginx", "apache", "caddy", "haproxy", "traefik"):
        language = "yaml" if name == "traefik" else name
        assert code_blocks("api/logs.md", language) == [f"{SNIPPETS[name]}\n"]
        assert SNIPPETS[name] in [code.text for code in shown]


@pytest.mark.full
def test_the_script_shows_progress_errors_and_then_the_result(me, chromium):
    tab = chromium.tab(me)
    tab.goto("log-checks")
    tab.set_input_files("[type=file]", {"name": "a.png", "mimeType": "image/png", "buffer": b"\x89PNG"})
    tab.click("text=/^Check$/")
    assert "no known log format" in tab.inner_text(".error-summary")
    assert tab.is_hidden("progress")

    tab.evaluate("document.querySelector('[type=file]').dataset.mostBytes = 3")
    tab.click("text=/^Check$/")
    assert "larger than 200 MB" in tab.inner_text(".error-summary")

    tab.reload()
    tab.set_input_files("[type=file]", {"name": "a.log", "mimeType": "text/plain", "buffer": many_lines()})
    with world.jobs_paused():
        tab.evaluate("onpagehide = () => sessionStorage.sent = document.querySelector('progress').value")
        tab.click("text=/^Check$/")
        tab.wait_for_selector("text=checked 0 of 201")
    assert tab.evaluate("sessionStorage.sent") == "100"
    tasks.check_logs()
    tab.wait_for_selector("text=No match (201)")
