"""A crawler process. It fetches numbered pages in order, and prints what it does as JSON lines."""

import itertools
import json
import random
import ssl
import sys
import threading
import time

portal_url, fleet_token, spool_dir, roots, origin, name, first, skew = sys.argv[1:]
true_time = time.time
time.time = lambda: true_time() + float(skew)

from ucap import Crawler, Excluded, PortalError  # noqa: E402
from ucap.httpx import Client  # noqa: E402
from ucap_portal.demo.websites import LoopbackTransport  # noqa: E402


def say(event, **fields):
    sys.stdout.write(json.dumps({"event": event, **fields}) + "\n")
    sys.stdout.flush()


class WatchedCrawler(Crawler):
    def prepare(self, method, url, **options):
        """The time is taken first, so a freeze can only make a check look earlier than it was."""
        before = time.monotonic()
        attempt = super().prepare(method, url, **options)
        say("passed", url=url, at=before, request_uuid=attempt.request_uuid)
        return attempt


def crawl(client):
    for number in itertools.count(int(first)):
        # A section is named after the second in which it may be excluded.
        path = f"/{int(time.monotonic()) + random.randint(-10, 2)}/{name}-{number}"
        try:
            client.get(origin + path)
        except Excluded:
            say("excluded", path=path, at=time.monotonic())
        except Exception as error:
            say("dropped", path=path, error=repr(error))
        say("done", number=number)
        time.sleep(0.08)


def crawl_limited(client):
    """As fast as the site's limit lets it."""
    while True:
        try:
            client.get(f"{origin}/limited/{name}")
        except Exception as error:
            say("dropped", path="/limited", error=repr(error))
            time.sleep(1)


tls = ssl.create_default_context(cafile=roots)
while True:
    try:
        with WatchedCrawler(portal_url, fleet_token, spool_dir=spool_dir, ssl_context=tls) as crawler:
            client = Client(crawler, transport=LoopbackTransport(verify=tls), timeout=None)
            threading.Thread(target=crawl_limited, args=[client], daemon=True).start()
            crawl(client)
    except PortalError:
        time.sleep(0.5)
