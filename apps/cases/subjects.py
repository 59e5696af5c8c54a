"""The one-line subject under which staff see a case."""

from django.utils.text import Truncator

from apps.cases.models.cases import MAX_SUBJECT_LENGTH

# A line that ends like this and is this short is a greeting, such as "Dear abuse team,".
_GREETING_ENDINGS = (",", ":", "!")
_MAX_GREETING_WORDS = 4


def make_subject(text: str) -> str:
    """Return the first line of `text` that is not a greeting, shortened to fit."""
    lines = [" ".join(words) for line in text.splitlines() if (words := line.split())]
    line = next((line for line in lines if not _is_greeting(line)), lines[0] if lines else "")
    # Truncator does not count combining marks, and the column does.
    return Truncator(line).chars(MAX_SUBJECT_LENGTH)[:MAX_SUBJECT_LENGTH]


def _is_greeting(line: str) -> bool:
    return line.endswith(_GREETING_ENDINGS) and line.count(" ") < _MAX_GREETING_WORDS
