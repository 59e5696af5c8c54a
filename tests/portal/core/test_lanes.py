import threading

from apps.core.jobs.fair_scheduler import FairScheduler
from tests.support.waiting import eventually


def test_slow_work_holds_few_threads_and_lets_others_pass():
    lanes, release, started = FairScheduler(3, per_requester=2), threading.Event(), []

    def submit(requester, name, work=release.wait):
        thread = threading.Thread(
            target=lanes.run, args=(requester, name, lambda: (started.append(name), work()))
        )
        thread.start()
        return thread

    threads = [submit("flooder", f"slow{number}") for number in range(10)]
    eventually(lambda: sum(thread.is_alive() for thread in threads) == 2)
    submit("owner", "quick", work=lambda: 1 / 0).join()
    submit("owner", "again", work=lambda: None).join()
    assert started[2:] == ["quick", "again"]

    release.set()
    for thread in threads:
        thread.join()
    assert len(started) == 12
