"""The proxy's own pages: `/healthz`, `/metrics` and `/ca.pem`."""

from typing import TYPE_CHECKING

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from ucap.addresses import is_loopback_host
from ucap.proxy.headers import read_job
from ucap.proxy.messages import Request
from ucap.proxy.refusals import OwnResponse, Refusal
from ucap.proxy.targets import parse_origin

if TYPE_CHECKING:
    from ucap.proxy.server import Proxy

_BROWSER_HEADERS = (b"origin", b"referer", b"sec-fetch-site")


def build_page(proxy: "Proxy", request: Request) -> OwnResponse:
    """Answer a request that is for the proxy itself."""
    _refuse_web_pages(request, has_password=bool(proxy.password))
    page = request.target.partition(b"?")[0] if request.method in (b"GET", b"HEAD") else None
    headers = {}
    if page == b"/healthz":
        if not proxy.get_lease_seconds():
            raise Refusal("no_lease", "The proxy holds no lease.")
        body = b"ok\n"
    elif page == b"/metrics":
        try:
            read_job(request.fields.get(b"authorization"), proxy.password)
        except Refusal as refusal:
            raise Refusal("unauthorized", refusal.detail) from None
        body, headers = generate_latest(proxy.metrics.registry), {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
    elif page == b"/ca.pem":
        body = proxy.authority.certificate_pem
    else:
        raise Refusal("not_found", "This is a proxy. Its own pages are /healthz, /metrics and /ca.pem.")
    return OwnResponse(200, body, headers)


def _refuse_web_pages(request: Request, *, has_password: bool) -> None:
    """Refuse a request that a crawled page could have caused."""
    if b"crawler-request-id" in request.fields:
        raise Refusal("loop", "The proxy's own pages cannot be reached through it.")
    if any(name in request.fields for name in _BROWSER_HEADERS):
        raise Refusal("forbidden", "The proxy's own pages are not for browsers.")
    # A page can point its own name at this machine, and its requests then have none of those headers.
    host = parse_origin("http", request.get("Host") or "localhost").host
    if not has_password and not is_loopback_host(host):
        raise Refusal("forbidden", "Ask for the proxy's own pages at its loopback address.")
