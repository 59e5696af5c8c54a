"""Usage preferences and further signed headers, through each client."""

import pytest

from ucap import Unsignable, UseRefused

RULES = b"""User-agent: *
Content-Signal: search=yes, ai-train=no, use=reference
Content-Usage: /members/ search=n
"""


def test_each_response_has_its_preferences_and_what_is_refused_is_not_fetched(new_client, fleet, site):
    fleet.promise(obeys_robots_txt=True, uses=("search", "ai-train"))
    answers = {
        "/robots.txt": (200, {}, RULES),
        "/old": (302, {"Location": "/page", "Content-Usage": "search=n"}, b""),
        "/stated": (200, {"Content-Signal": "ai-input=yes, ai-train=yes", "Content-Usage": "search=n"}, b""),
    }
    site.respond = lambda request: answers.get(request.target, (200, {}, b""))
    client = new_client()
    assert client.fetch(f"{site.url}/old").usage == {"search": True, "ai-train": False, "use": "reference"}
    stated = {"search": False, "ai-input": True, "ai-train": False, "use": "reference"}
    assert client.fetch(f"{site.url}/stated").usage == stated
    with pytest.raises(UseRefused, match="search, ai-train"):
        client.fetch(f"{site.url}/members/list")
    assert [seen.target for seen in site.log] == ["/robots.txt", "/old", "/page", "/stated"]


def test_named_headers_are_signed_when_a_request_has_them(new_client, site, verifier):
    client = new_client(signed_headers=["Crawler-Max-Price", "User-Agent"])
    client.fetch(site.url, headers={"crawler-MAX-price": "USD 0.01"})
    client.fetch(site.url)
    with pytest.raises(Unsignable, match="ASCII"):
        client.fetch(site.url, headers={"Crawler-Max-Price": "USD\x7f"})
    priced, plain = site.log
    assert priced.headers.get_all("Crawler-Max-Price") == ["USD 0.01"]
    assert "price" not in plain.headers["Signature-Input"]
    assert all(verifier.verify("GET", seen.url, seen.headers).request_uuid for seen in site.log)
    for name in ("Crawler-Max-Price", "User-Agent"):
        changed = {key.title(): value for key, value in priced.headers.items()} | {name: "USD 9"}
        assert verifier.verify("GET", priced.url, changed).outcome == "invalid"
