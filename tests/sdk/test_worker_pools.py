"""Each worker of a process pool returns its lease, however the pool ends it."""

import signal
from textwrap import dedent

import pytest

from tests.sdk.programs import output, program
from tests.support.waiting import eventually

NEW_CRAWLER = 'ucap.Crawler(portal_url, fleet_token, spool_dir="spool").__enter__()'
CELERY = """
    import os, time, celery, celery.signals, ucap
    os.mkdir("queue")
    folders = dict(data_folder_in="queue", data_folder_out="queue", control_folder="control")
    app = celery.Celery(broker="filesystem://")
    app.conf.broker_transport_options = folders | dict(polling_interval=0.05)

    @celery.signals.{opened_on}.connect
    def open_crawler(**_):
        global crawler
        crawler = {new_crawler}

    @app.task(name="fetch")
    def fetch():
        crawler.prepare("GET", "https://example.org/").finish(200)
        time.sleep({task_seconds})

    for _ in range({tasks}):
        fetch.delay()
    quiet = ["--without-mingle", "--without-gossip", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", "--pool=prefork", "--concurrency=1", *quiet, *{options}])
"""


def instances(fleet):
    return {str(sync.instance) for sync in fleet.syncs}


def assert_all_returned(fleet, records):
    assert dict(fleet.releases) == {instance: {} for instance in instances(fleet)}
    assert len(fleet.records) == records


@pytest.mark.slow
@pytest.mark.parametrize(
    ("opened_on", "task_seconds", "stop"),
    [
        ("worker_init", 0, signal.SIGTERM),
        ("worker_process_init", 0, signal.SIGTERM),
        ("worker_process_init", 600, signal.SIGQUIT),
    ],
    ids=["inherited", "own", "cold shutdown"],
)
def test_a_celery_child_returns_its_lease_when_the_worker_stops(
    tmp_path, fleet, opened_on, task_seconds, stop
):
    code = CELERY.format(
        opened_on=opened_on, new_crawler=NEW_CRAWLER, task_seconds=task_seconds, tasks=1, options=[]
    )
    with program(code, tmp_path, fleet) as worker:
        eventually(lambda: fleet.records, timeout=60)
        worker.send_signal(stop)
        if stop == signal.SIGQUIT:
            # Celery's parent can deadlock on a lock that its terminated child held, and then never exits.
            eventually(lambda: dict(fleet.releases).keys() == instances(fleet), timeout=60)
        else:
            worker.wait(60)
    assert_all_returned(fleet, records=1)


@pytest.mark.slow
def test_a_celery_child_returns_its_lease_when_it_is_replaced(tmp_path, fleet):
    options = ["--max-tasks-per-child=1"]
    code = CELERY.format(
        opened_on="worker_init", new_crawler=NEW_CRAWLER, task_seconds=0, tasks=2, options=options
    )
    with program(code, tmp_path, fleet) as worker:
        eventually(lambda: len(fleet.releases) == 2, timeout=60)
        worker.terminate()
        worker.wait(60)
    assert len(instances(fleet)) == 3
    assert_all_returned(fleet, records=2)


POOLS = {
    "terminated pool": """
        with fork.Pool(2) as pool:
            pool.map(fetch, range(3))
    """,
    "replaced workers": """
        with fork.Pool(1, maxtasksperchild=1) as pool:
            pool.map(fetch, range(3), chunksize=1)
    """,
    "executor": """
        with concurrent.futures.ProcessPoolExecutor(2, fork) as pool:
            list(pool.map(fetch, range(3)))
    """,
    "workers that reset their signals": """
        with fork.Pool(2, signal.signal, (signal.SIGTERM, signal.SIG_DFL)) as pool:
            pool.map(fetch, range(3))
    """,
    "a server that forks": """
        for number in range(3):
            if os.fork() == 0:
                signal.signal(signal.SIGTERM, lambda *_: sys.exit())
                fetch(number)
                signal.raise_signal(signal.SIGTERM)
            os.wait()
    """,
}


@pytest.mark.parametrize("pool", POOLS)
def test_other_pools_workers_return_their_leases(tmp_path, fleet, pool):
    code = f"""
        import concurrent.futures, multiprocessing, os, signal, ucap
        fork, crawler = multiprocessing.get_context("fork"), {NEW_CRAWLER}
        def fetch(number):
            crawler.prepare("GET", "https://example.org/").finish(200)
    """
    with program(dedent(code) + dedent(POOLS[pool]), tmp_path, fleet) as process:
        output(process)
    assert_all_returned(fleet, records=3)
