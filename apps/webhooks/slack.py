"""Writes a staff event as a message for one of Slack's incoming webhooks."""

from html import escape
from typing import Any

from apps.accounts.events import StaffEventType

# Escaping can make text five times as long, and Slack refuses a text object past its limit.
MAX_FACT_LENGTH = 300
TEST_TITLE = "A test message from the crawler portal"


def build_message(type: str, data: dict[str, Any]) -> dict[str, Any]:
    """Return a linked title, with the event's facts under it.

    Slack finds mentions and links in `text` and in `mrkdwn`, so those hold only our own words. The facts may
    be anyone's, and are `plain_text`.
    """
    title = StaffEventType(type).label if type in StaffEventType.values else TEST_TITLE
    link = f"<{_escape(data['url'])}|{title}>"
    section: dict[str, Any] = {"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": True}}
    if facts := [_build_field(name, value) for name, value in data.items() if name not in ("url", "uuid")]:
        section["fields"] = facts
    return {"text": title, "blocks": [section], "unfurl_links": False}


def _build_field(name: str, value: object) -> dict[str, Any]:
    text = f"{name.replace('_', ' ').capitalize()}: {value}"
    return {"type": "plain_text", "text": _escape(text[:MAX_FACT_LENGTH]), "emoji": False}


def _escape(text: str) -> str:
    """Escape `&`, `<` and `>`, which are the only entities that Slack decodes."""
    return escape(text, quote=False)
