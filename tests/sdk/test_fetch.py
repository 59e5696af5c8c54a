import socket
import threading
import time

import httpcore
import pytest

from ucap.fetch import Fetcher, FetchError, FetchFailure
from ucap_portal.demo.name_server import NameServer

LOOPBACK = ["127.0.0.0/8"]
# Only ever given to a `Dialler`, which opens no socket.
PUBLIC = ["93.184.215.14", "2606:2800:21f:cb07::1"]
NOT_PUBLIC = """
    0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 169.254.169.254 168.63.129.16 172.16.0.1 192.0.0.9 192.0.2.1
    192.88.99.1 192.168.0.1 198.18.0.1 224.0.0.1 233.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 ::7f00:1 ::ffff:127.0.0.1 ::ffff:93.184.215.14 64:ff9b::7f00:1 64:ff9b:1::1 2001::1 2001:db8::1
    2002:7f00:1:: 3fff::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff0e::1
""".split()  # noqa: SIM905


class Dialler(list):
    """Notes each address, and connects to none."""

    def __call__(self, address, port, timeout):
        self.append((address, port))
        raise httpcore.ConnectError


def failure(fetcher, url, **options):
    with pytest.raises(FetchError) as caught:
        fetcher.fetch(url, **options)
    return caught.value.reason


@pytest.fixture
def fetcher(client_tls):
    return Fetcher(resolve=lambda *_: ["127.0.0.1"], trusted_networks=LOOPBACK, ssl_context=client_tls)


def test_a_request_goes_out_whole_and_ignores_proxy_variables(fetcher, site, fleet, monkeypatch):
    for name in ("HTTPS_PROXY", "https_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, fleet.url)
    url, body = f"https://site.test:{site.port}/hook?a=1", bytes(100_000)
    response = fetcher.fetch(url, method="POST", headers={"user-agent": "portal"}, body=body)
    assert (response.status, response.headers["content-length"], response.body) == (200, "5", b"hello")
    (seen,) = site.log
    assert (seen.method, seen.url, seen.body) == ("POST", url, body)
    assert seen.headers.get_all("User-Agent") == ["portal"]
    assert not fleet.log


@pytest.mark.requirement("DIS-4")
@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_an_address_that_is_not_public_is_never_dialled(address):
    fetcher = Fetcher(resolve=lambda *_: [address], connect=(dialled := Dialler()))
    for host in ("site.test", f"[{address}]" if ":" in address else address):
        assert failure(fetcher, f"https://{host}/") is FetchFailure.REFUSED_ADDRESS
    assert not dialled


@pytest.mark.parametrize("host", ["2130706433", "0x7f.1", "127.1", "017700000001", "site.test@127.0.0.1"])
def test_other_spellings_of_an_address_are_refused_too(host):
    fetcher = Fetcher(resolve=lambda *_: PUBLIC, connect=Dialler())
    assert failure(fetcher, f"https://{host}/") is FetchFailure.REFUSED_ADDRESS


@pytest.mark.requirement("DIS-4")
def test_only_the_addresses_that_were_checked_are_dialled():
    answers = iter([["10.0.0.1", *PUBLIC, "10.1.0.1"], ["127.0.0.1"]])
    fetcher = Fetcher(
        resolve=lambda *_: next(answers), trusted_networks=["10.1.0.0/16"], connect=(dialled := Dialler())
    )
    assert failure(fetcher, "https://site.test/") is FetchFailure.CONNECTION_FAILED
    assert dialled == [(address, 443) for address in [*PUBLIC, "10.1.0.1"]]


@pytest.mark.parametrize("url", ["http://site.test/", "file:///etc/hosts", "site.test", "https://"])
def test_only_https_is_fetched(url):
    assert failure(Fetcher(resolve=lambda *_: PUBLIC, connect=Dialler()), url) is FetchFailure.INVALID_URL


@pytest.mark.requirement("DIS-3")
def test_a_redirect_is_returned_and_not_followed(fetcher, site):
    site.respond = lambda request: (302, {"Location": "/next"}, b"")
    assert fetcher.fetch(site.url).headers["location"] == "/next"
    assert len(site.log) == 1


@pytest.mark.requirement("DIS-3")
def test_certificates_are_checked_for_name_and_issuer(fetcher, site):
    assert failure(fetcher, f"https://other.test:{site.port}/") is FetchFailure.BAD_CERTIFICATE
    assert failure(Fetcher(trusted_networks=LOOPBACK), site.url) is FetchFailure.BAD_CERTIFICATE
    assert not site.log


@pytest.mark.requirement("DIS-4")
def test_a_body_is_read_only_up_to_the_limit(fetcher, site):
    assert fetcher.fetch(site.url, max_bytes=5).body == b"hello"
    site.respond = lambda request: (200, {}, iter(lambda: bytes(4096), None))
    assert failure(fetcher, site.url) is FetchFailure.TOO_LARGE


def test_a_dripping_body_meets_the_deadline(fetcher, site):
    site.respond = lambda request: (200, {}, (time.sleep(0.05) or b"x" for _ in range(1200)))
    assert failure(fetcher, site.url, timeout=0.3) is FetchFailure.TIMEOUT


def test_a_silent_or_plain_http_server_fails(fetcher, fleet):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert (
            failure(fetcher, f"https://site.test:{silent.getsockname()[1]}", timeout=0.1)
            is FetchFailure.TIMEOUT
        )
    assert failure(fetcher, f"https://site.test:{fleet.port}", timeout=1) in (
        FetchFailure.CONNECTION_FAILED,
        FetchFailure.TIMEOUT,  # when the random bytes of our greeting happen to hold no line end
    )


def test_chosen_name_servers_are_asked(site, client_tls):
    with NameServer() as names:
        names.publish("site.test", "A", "127.0.0.1")
        names.publish("text.test", "TXT", "only")
        fetcher = Fetcher(
            nameservers=[names.server_address], trusted_networks=LOOPBACK, ssl_context=client_tls
        )
        assert fetcher.fetch(f"https://site.test:{site.port}").body == b"hello"
        for host in ("missing.test", "text.test"):
            assert failure(fetcher, f"https://{host}") is FetchFailure.NO_SUCH_NAME
        assert failure(fetcher, f"https://{'a' * 64}.test") is FetchFailure.LOOKUP_FAILED


def test_a_silent_name_server_meets_the_deadline():
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        fetcher = Fetcher(nameservers=[silent.getsockname()], connect=Dialler())
        assert failure(fetcher, "https://site.test", timeout=0.1) is FetchFailure.TIMEOUT


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ([(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("10.0.0.1", 0))], FetchFailure.REFUSED_ADDRESS),
        (socket.gaierror(socket.EAI_NONAME, ""), FetchFailure.NO_SUCH_NAME),
        (socket.gaierror(socket.EAI_AGAIN, ""), FetchFailure.LOOKUP_FAILED),
        (None, FetchFailure.TIMEOUT),
    ],
)
def test_the_systems_resolver(monkeypatch, answer, reason):
    failed = threading.Event()

    def getaddrinfo(*arguments, **options):
        if isinstance(answer, OSError):
            raise answer
        if answer is None:
            failed.wait(60)
        return answer or []

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    assert failure(Fetcher(connect=Dialler()), "https://site.test", timeout=60 if answer else 0.1) is reason
    failed.set()
