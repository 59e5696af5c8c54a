"""A crawler process: fetches a site from several threads until it is killed."""

import itertools
import ssl
import sys
import threading

import httpx

from ucap import Crawler
from ucap.httpx import Transport
from ucap_portal.demo.websites import LoopbackTransport

portal_url, fleet_token, spool_dir, origin = sys.argv[1:]
tls = ssl.create_default_context(cadata=sys.stdin.read())


def crawl(client):
    for number in itertools.count():
        client.get(f"{origin}/killed/{number}")


with Crawler(portal_url, fleet_token, spool_dir=spool_dir) as crawler:
    client = httpx.Client(transport=Transport(crawler, LoopbackTransport(verify=tls)))
    for _ in range(3):
        threading.Thread(target=crawl, args=[client]).start()
    crawl(client)
