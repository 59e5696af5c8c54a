import gzip
import json
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from textwrap import dedent
from uuid import uuid4

import pytest

from tests.sdk.fleet import TOKEN, Fleet, problem
from tests.support.waiting import eventually
from ucap import Crawler, SpoolError
from ucap.crawler.presence import PresenceFile, lock_dead_instances
from ucap.crawler.segments import Segment

PAGE = "https://example.org/page"


def crawl(crawler, count=1):
    attempts = [crawler.prepare("GET", PAGE) for _ in range(count)]
    for attempt in attempts:
        attempt.finish(200)
    return [attempt.request_uuid for attempt in attempts]


def ids(fleet):
    return [record.request_uuid for record in fleet.records]


def down():
    return problem(500, "down")


def up():
    return None


@pytest.fixture
def run_crawler(fleet, spool_dir):
    """Runs statements in another process, which has an entered `crawler`."""

    def run(statements):
        program = "import json, os, sys, ucap\n"
        program += "crawler = ucap.Crawler(sys.argv[1], sys.argv[2], spool_dir=sys.argv[3]).__enter__()\n"
        command = [sys.executable, "-u", "-c", program + dedent(statements), fleet.url, TOKEN, spool_dir]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=60)

    return run


@pytest.fixture
def quick_shipping(monkeypatch):
    monkeypatch.setattr("ucap.crawler.shipper.SHIP_SECONDS", 0.01)


def test_a_restart_ships_what_a_killed_crawler_left(run_crawler, new_crawler, fleet, spool_dir):
    fleet.before_records = down
    killed = run_crawler(f"""
        finished, unfinished = crawler.prepare("GET", "{PAGE}"), crawler.prepare("GET", "{PAGE}")
        finished.finish(200)
        print(finished.request_uuid, unfinished.request_uuid)
        os.kill(os.getpid(), 9)
    """)
    assert killed.returncode == -signal.SIGKILL
    finished, unfinished = killed.stdout.split()
    with max(spool_dir.glob("*/*.spool")).open("a") as segment:
        segment.write(unfinished)  # torn just where it looks like a withdrawal
    fleet.before_records = up
    with new_crawler():
        # The killed one's own file goes last, once its records are shipped and its lease is given back.
        eventually(lambda: len(list(spool_dir.glob("*/*.instance"))) == 1)
    assert {record.request_uuid: record.status for record in fleet.records} == {
        finished: 200,
        unfinished: None,
    }
    assert not list(spool_dir.glob("*/*"))


def released(fleet):
    return [instance for instance, query in fleet.releases if not query]


def test_a_dead_instance_is_released_once_its_records_are_shipped_and_a_live_one_never(
    quick_shipping, run_crawler, new_crawler, fleet, spool_dir
):
    fleet.before_records = down
    with new_crawler():
        run_crawler(f'crawler.prepare("GET", "{PAGE}"); os.kill(os.getpid(), 9)')
        _, dead = dict.fromkeys(str(sync.instance) for sync in fleet.syncs)
        with new_crawler():
            fleet.wait_for_syncs()
            assert released(fleet) == []
            fleet.before_records = up
            assert eventually(lambda: released(fleet)) == [dead]
            assert len(fleet.records) == 1
    assert not list(spool_dir.glob("*/*"))


def test_an_instance_from_another_boot_is_not_released(tmp_path):
    file = PresenceFile.create(tmp_path, uuid4())
    assert list(lock_dead_instances(tmp_path)) == []
    file.close()
    boot, _, rest = file.path.name.partition("_")
    moved = file.path.rename(tmp_path / f"{int(boot) - 3600}_{rest}")
    assert list(lock_dead_instances(tmp_path)) == []
    moved.rename(file.path)
    (dead,) = lock_dead_instances(tmp_path)
    assert dead.instance == file.instance
    dead.close()


def test_version_1_of_the_format_is_read_and_others_are_left_alone(crawler, fleet, spool_dir):
    (folder,) = spool_dir.iterdir()
    request_id, key = "550e8400-e29b-41d4-a716-446655440000", "0b0e6f0e-3c3c-4c1e-9d57-0c5b0e0f6a11"
    record = {"request_uuid": request_id, "method": "GET", "url": PAGE, "timestamp": "2026-01-01T00:00:00Z"}
    lines = f"{request_id} {json.dumps(record)}\nother {{}}\nother\n"
    later = folder / f"01767225600000000_{key}.v2.spool"
    later.write_text(lines)
    later.with_name("copy").write_text(lines)
    later.with_name("copy").rename(folder / f"01767225600000000_{key}.v1.spool")
    crawler.close()
    eventually(lambda: fleet.batches)
    assert (fleet.batches[0][1], ids(fleet)) == (key, [request_id])
    assert later.exists()


def test_a_forked_child_is_an_instance_of_its_own(run_crawler, fleet):
    done = run_crawler(f"""
        inherited = crawler.prepare("GET", "{PAGE}/parent")
        if (child := os.fork()) == 0:
            try:
                inherited.check()
            except ucap.NoLease:
                print("refused")
            inherited.finish(500)
            crawler.prepare("GET", "{PAGE}/child").finish(201)
            crawler.close()
            os._exit(0)
        os.waitpid(child, 0)
        inherited.check()
        inherited.finish(200)
        crawler.close()
    """)
    assert (done.returncode, done.stdout) == (0, "refused\n")
    assert len({sync.instance for sync in fleet.syncs}) == len(fleet.releases) == 2
    outcomes = sorted((record.url, record.status) for record in fleet.records)
    assert outcomes == [(f"{PAGE}/child", 201), (f"{PAGE}/parent", 200)]


def test_a_living_child_does_not_keep_its_dead_parents_records_locked(run_crawler, fleet):
    done = run_crawler(f"""
        import time
        print(crawler.prepare("GET", "{PAGE}").request_uuid)
        parent = os.getpid()
        if os.fork():
            os.kill(parent, 9)
        while os.getppid() == parent:
            time.sleep(0.01)
        crawler.flush()
        crawler.close()
    """)
    assert ids(fleet) == done.stdout.split()


def test_threads_and_processes_share_a_folder_and_ship_each_record_once(run_crawler, fleet, spool_dir):
    program = f"""
        from concurrent.futures import ThreadPoolExecutor
        def fetch(number):
            attempt = crawler.prepare("GET", "{PAGE}")
            if number % 40 == 0:
                crawler.flush()
            attempt.finish(200)
            return attempt.request_uuid
        print(*ThreadPoolExecutor(4).map(fetch, range(600)))
        crawler.close()
    """
    with ThreadPoolExecutor() as pool:
        sent = [text for done in pool.map(run_crawler, [program] * 3) for text in done.stdout.split()]
    assert len(sent) == 1800
    assert sorted(ids(fleet)) == sorted(sent)
    assert {record.status for record in fleet.records} == {200}
    assert not list(spool_dir.glob("*/*.spool*"))


@pytest.mark.usefixtures("quick_shipping")
def test_a_record_waits_for_its_outcome_and_holds_up_no_other(crawler, fleet):
    slow = crawler.prepare("GET", PAGE)
    quick = crawl(crawler)
    assert eventually(lambda: ids(fleet)) == quick
    slow.finish(404)
    eventually(lambda: len(fleet.records) == 2)
    assert fleet.records[1].status == 404


@pytest.mark.usefixtures("quick_shipping")
def test_a_record_without_an_outcome_is_shipped_after_a_short_wait(crawler, fleet, monkeypatch):
    monkeypatch.setattr("ucap.crawler.spool.OUTCOME_WAIT", 0.1)
    attempt = crawler.prepare("GET", PAGE)
    eventually(lambda: fleet.records)
    attempt.finish(200)
    crawler.close()
    assert [record.status for record in fleet.records] == [None]


def test_a_batch_whose_answer_was_lost_is_sent_again_unchanged(crawler, fleet):
    answers = iter([down()])
    fleet.after_records = lambda: next(answers, None)
    crawl(crawler, 3)
    crawler.flush()
    assert crawler.flush()
    assert fleet.batches == [fleet.batches[0]] * 2


def test_no_batch_is_larger_than_the_portal_takes(crawler, fleet):
    fleet.before_records = down
    sent = {crawler.prepare("G", "http://a").request_uuid for _ in range(12_000)}
    fleet.before_records = up
    crawler.close()
    assert set(ids(fleet)) == sent


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_refused_batch_is_reported_as_unshipped_and_sent_again(crawler, fleet, spool_dir, status):
    fleet.before_records = lambda: problem(status, "refused")
    sent = crawl(crawler, 3)
    assert not crawler.flush()
    fleet.wait_for_syncs()
    assert fleet.syncs[-1].unshipped_since
    fleet.before_records = up
    assert crawler.flush()
    assert ids(fleet) == sent
    assert not list(spool_dir.glob("*/*.spool*"))


def refuse_when(fleet, answer):
    """`answer` takes a batch's key and lines, and returns a refusal or None."""
    respond = fleet.respond

    def refusing(request):
        key = request.headers["Idempotency-Key"]
        return (key and answer(key, gzip.decompress(request.body))) or respond(request)

    fleet.respond = refusing


@pytest.mark.usefixtures("quick_shipping")
def test_a_batch_that_is_always_refused_blocks_no_other_and_is_reported_on_leaving(crawler, fleet):
    attempt = crawler.prepare("GET", PAGE)
    refused = attempt.request_uuid
    refuse_when(fleet, lambda key, lines: refused.encode() in lines and problem(400, "malformed"))
    attempt.finish(200)
    assert not crawler.flush()
    taken = crawl(crawler)
    assert eventually(lambda: ids(fleet)) == taken
    crawler.close()
    assert "unshipped_since" in fleet.releases[0][1]


@pytest.mark.usefixtures("quick_shipping")
def test_a_refused_batch_is_sent_again_without_a_flush(crawler, fleet, monkeypatch):
    monkeypatch.setattr("ucap.crawler.shipper.REFUSED_SECONDS", 0.01)
    answers = iter([problem(400, "malformed")])
    fleet.before_records = lambda: next(answers, None)
    sent = crawl(crawler)
    assert eventually(lambda: ids(fleet)) == sent


def test_a_batch_too_large_for_a_proxy_is_sent_in_parts(crawler, fleet):
    refuse_when(fleet, lambda key, lines: lines.count(b"\n") > 2 and (413, {}, b"<h1>Too large</h1>"))
    sent = crawl(crawler, 9)
    assert crawler.flush()
    assert sorted(ids(fleet)) == sorted(sent)


def test_a_batch_whose_key_is_taken_is_sent_under_another(crawler, fleet):
    keys = []
    refuse_when(fleet, lambda key, lines: keys.append(key) or (key == keys[0] and problem(422, "reused")))
    sent = crawl(crawler)
    assert crawler.flush()
    assert ids(fleet) == sent


def test_a_batch_that_an_earlier_release_set_aside_is_shipped(new_crawler, fleet, spool_dir):
    fleet.before_records = down
    with new_crawler() as crawler:
        sent = crawl(crawler)
    for path in list(spool_dir.glob("*/*.spool*")):
        path.rename(f"{path}.refused")
    fleet.before_records = up
    with new_crawler() as crawler:
        assert crawler.flush()
    assert ids(fleet) == sent
    assert not list(spool_dir.glob("*/*.spool*"))


def test_the_portal_learns_what_is_still_in_the_spool(new_crawler, fleet):
    fleet.before_records = down
    with new_crawler() as crawler:
        crawl(crawler, 2)
        reported = eventually(lambda: fleet.syncs[-1].unshipped_since)
    assert datetime.fromisoformat(fleet.releases[0][1]["unshipped_since"][0]) == reported
    fleet.before_records = up
    with new_crawler():
        pass
    assert (fleet.records[0].timestamp, fleet.releases[1][1]) == (reported, {})


def test_a_full_spool_stops_requests_until_it_drains(new_crawler, fleet):
    fleet.before_records = down
    with new_crawler(max_spool_bytes=2000) as crawler:
        sent = []
        with pytest.raises(SpoolError, match="full"):
            sent.extend(crawl(crawler)[0] for _ in range(20))
        fleet.exclude("https://example.org", "/page")
        eventually(fleet.acknowledged)  # The refused attempt is not in flight.
        fleet.before_records = up
        assert crawler.flush()
        assert ids(fleet) == sent
        crawler.prepare("GET", "https://example.org/other")


def test_a_spool_filled_by_unfinished_attempts_drains_too(new_crawler, fleet, monkeypatch):
    monkeypatch.setattr("ucap.crawler.spool.OUTCOME_WAIT", 0.1)
    with new_crawler(max_spool_bytes=1000) as crawler:
        with pytest.raises(SpoolError, match="full"):
            [crawler.prepare("GET", PAGE) for _ in range(20)]
        time.sleep(0.1)
        assert crawler.flush()
        crawler.prepare("GET", PAGE)


def test_a_write_that_fails_stops_its_request_and_harms_no_other_record(run_crawler, fleet):
    done = run_crawler(f"""
        import resource
        resource.setrlimit({resource.RLIMIT_FSIZE}, (1000, 1000))
        for _ in range(20):
            try:
                print(crawler.prepare("GET", "{PAGE}").request_uuid)
            except ucap.SpoolError:
                pass
        crawler.close()
    """)
    assert 10 < len(done.stdout.split()) < 20
    assert sorted(ids(fleet)) == sorted(done.stdout.split())


def test_a_folder_that_cannot_be_used_fails_on_entry_and_holds_no_lease(new_crawler, fleet, spool_dir):
    spool_dir.write_text("a file")
    with pytest.raises(SpoolError, match="cannot be used"):
        new_crawler().__enter__()
    assert len(fleet.releases) == 1


def test_the_spool_is_private(crawler, spool_dir):
    crawler.prepare("GET", PAGE)
    paths = [spool_dir, *spool_dir.rglob("*")]
    assert [path.stat().st_mode & 0o077 for path in paths] == [0, 0, 0, 0]


@pytest.mark.parametrize(("ours", "theirs"), [("search", "archive"), (None, None)])
def test_records_go_only_to_their_own_portal_and_class(new_crawler, fleet, spool_dir, ours, theirs):
    fleet.classes, fleet.before_records = {TOKEN: ours, "other": theirs}, down
    with new_crawler() as crawler:
        sent = crawl(crawler)
    fleet.before_records = up
    with Fleet() as other_portal:
        other_portal.classes = fleet.classes
        for url, token in [(other_portal.url, TOKEN), (fleet.url, "other")]:
            with Crawler(url, token, spool_dir=spool_dir):
                pass
    assert not fleet.records + other_portal.records
    with new_crawler():
        pass
    assert ids(fleet) == sent


def test_records_outlive_the_replacement_of_a_token(new_crawler, fleet, spool_dir):
    fleet.before_records = down
    with new_crawler() as crawler:
        sent = crawl(crawler)
    fleet.classes, fleet.before_records = {"new": fleet.classes[TOKEN]}, up
    with Crawler(fleet.url, "new", spool_dir=spool_dir):
        pass
    assert ids(fleet) == sent


def test_closing_ships_a_leftover_that_the_background_thread_had_just_claimed(
    new_crawler, fleet, monkeypatch
):
    fleet.before_records = down
    with new_crawler() as crawler:
        left = crawl(crawler)
    fleet.before_records, claim, claimed = up, Segment.open_locked, []

    def claim_slowly(path):
        claimed.append(segment := claim(path))
        time.sleep(0.2 if len(claimed) == 1 else 0)
        return segment

    monkeypatch.setattr(Segment, "open_locked", claim_slowly)
    with new_crawler():
        eventually(lambda: claimed)
    assert ids(fleet) == left


def test_leaving_outlasts_a_passing_failure(new_crawler, fleet, monkeypatch):
    monkeypatch.setattr("ucap.crawler.shipper.Shipper.run", lambda *arguments: None)
    answers = iter([down(), down(), up()])
    fleet.before_records = lambda: next(answers)
    with new_crawler() as crawler:
        sent = crawl(crawler)
    assert (ids(fleet), fleet.releases[0][1]) == (sent, {})
