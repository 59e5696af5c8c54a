import io
import json
import logging
import random
from base64 import urlsafe_b64encode
from uuid import uuid4

import pytest
from django.test import override_settings
from django.urls import path

from tests.portal import world
from ucap_portal import logs
from ucap_portal.urls import handler500  # noqa: F401


def crash(request, key):
    try:
        raise KeyError(request.headers["Authorization"])
    except KeyError as error:
        raise ValueError(f"{request.GET['next']} at smtp://me:hunter2@mail.example") from error


urlpatterns = [path("link/<key>", crash)]


@pytest.fixture
def logged(monkeypatch):
    """What the portal's own handler writes."""
    world.application()  # Loading it replaces the handler.
    (handler,) = (each for each in logging.getLogger().handlers if each.name == "stderr")
    monkeypatch.setattr(handler, "stream", io.StringIO())
    return handler


@pytest.mark.parametrize("formatter", [logs.JSONFormatter, logs.TextFormatter])
def test_a_crash_logs_its_traceback_and_route_but_no_secret(logged, monkeypatch, owner, formatter):
    monkeypatch.setattr(logged, "formatter", formatter(["correct horse"]))
    other_link = "/account/link/q83vEjRWeJCrze8SNFZ4kKvN7xI0VniQq83vEjRWeJA"
    with override_settings(ROOT_URLCONF=__name__):
        reply = world.http_client().get(
            "/link/short-key",
            params={"next": f"{other_link} correct horse"},
            headers={"Authorization": f"Bearer {owner.token}"},
        )
    assert reply.status_code == 500
    text = logged.stream.getvalue()
    for secret in ("short-key", other_link[-15:], owner.token[-15:], "hunter2", "correct horse"):
        assert secret not in text
    for clue in ("/link/<key>", "KeyError", "ValueError", "in crash", "mail.example"):
        assert clue in text
    if formatter is logs.JSONFormatter:
        entries = [json.loads(line) for line in text.splitlines()]
        assert all({"time", "level", "logger", "message"} <= set(entry) for entry in entries)


@pytest.mark.parametrize("size", [16, 24, 32, 48])
def test_random_secrets_are_hidden_whatever_their_letters(size):
    source, censor = random.Random(size), logs.SecretMasker([])
    for _ in range(2000):
        raw = source.randbytes(size)
        for secret in (raw.hex(), urlsafe_b64encode(raw).decode().rstrip("=")):
            assert secret not in censor(f"at /a/{secret}?b")


def test_ids_and_names_in_code_stay_readable():
    text = f"Mail {uuid4()}: SMTPRecipientsRefused MultiPartParserError one_live_policy_per_scope"
    assert logs.SecretMasker([])(text) == text


@pytest.mark.parametrize(
    ("content", "status"), [("a=" + "x" * 3_000_000, 413), ("a=1&" * 2000, 400)], ids=["size", "fields"]
)
def test_a_strangers_oversized_form_is_refused_without_a_log_entry(logged, content, status):
    browser = world.http_client()
    browser.get("/complaint")
    headers = {
        "Content-Type": "application/x-www-form-urlencoded",
        "Origin": str(browser.base_url).rstrip("/"),
    }
    assert browser.post("/complaint", content=content, headers=headers).status_code == status
    assert "django.security" not in logged.stream.getvalue()
