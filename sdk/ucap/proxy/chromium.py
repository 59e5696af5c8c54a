"""What the proxy knows of Chromium: how to keep it behind the proxy, and which requests are its own."""

from urllib.parse import urlsplit

from ucap.proxy.messages import Request

# A page's requests name the page as their cause, and a URL that the crawler opens is a navigation.
_BACKGROUND_FIELDS = {b"sec-fetch-site": b"none", b"sec-fetch-mode": b"no-cors", b"sec-fetch-dest": b"empty"}


def build_arguments(proxy_url: str, key_hash: str) -> list[str]:
    """Return the arguments that make Chromium trust the proxy's CA, and leave it no other way out."""
    proxy = urlsplit(proxy_url)
    return [
        f"--proxy-server=http://{proxy.netloc.rpartition('@')[2]}",
        "--proxy-bypass-list=<-loopback>",
        f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {proxy.hostname}",
        f"--ignore-certificate-errors-spki-list={key_hash}",
        "--disable-quic",
        # The full browser reads the first, and the headless shell the second.
        "--webrtc-ip-handling-policy=disable_non_proxied_udp",
        "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
        # These stop the background requests that use plain HTTP, where nothing marks them as such.
        "--disable-background-networking",
        "--disable-features=NetworkTimeServiceQuerying",
        "--component-updater=url-source=https://updates.invalid",
    ]


def is_background_request(request: Request) -> bool:
    """Return whether a browser made the request for itself: for updates, accounts or autofill, say."""
    return all(request.fields.get(name) == value for name, value in _BACKGROUND_FIELDS.items())
