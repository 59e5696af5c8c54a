"""The token in a form's hidden `once` field: a random id, when it was rendered, and for whom."""

from datetime import timedelta
from uuid import uuid4

from django.utils import timezone

FIELD = "once"


def generate(author: str = "") -> str:
    return f"{uuid4()} {int(timezone.now().timestamp())} {author}"


def author_of(token: str) -> str:
    return token.rpartition(" ")[2]


def is_older_than(token: str, age: timedelta) -> bool:
    """Return whether the token is older than `age`. One without a valid time counts as older."""
    try:
        return int(token.split(" ")[1]) < (timezone.now() - age).timestamp()
    except (IndexError, ValueError):
        return True
