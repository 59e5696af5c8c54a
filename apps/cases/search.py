"""Full-text search of cases. A case and a query are split into words in the same way."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from ada_url import idna_to_ascii
from django.conf import settings
from django.db.models import QuerySet

from apps.cases.full_text import Term, join_words
from apps.cases.models import Case, CaseWords
from apps.core.http.converters import AnyCaseUUID

# Together these keep a case well within the megabyte that PostgreSQL allows a `tsvector`.
MAX_WORDS = 4000
MAX_WORD_LENGTH = 60
# Only this many of the newest notes, and of the newest history entries, are indexed.
MAX_TEXTS = 100
# A shorter prefix would match most words.
SHORTEST_PREFIX = 3
MAX_TERMS = 12
# An index entry for each parent of a host, up to this deep.
MAX_LABELS = 8

_ID = re.compile(AnyCaseUUID.regex)
_TOKEN = re.compile(r"\w+(?:(?:\.|-+)\w+)*")
_URL = re.compile(r"\bhttps?://([^\s/:?#]+)\S*", re.IGNORECASE)


def index_case(case: Case) -> None:
    """Rebuild the case's search index. Call this with the case locked, after any change to its text."""
    words = dict.fromkeys(chain.from_iterable(map(_words, _texts(case))))
    CaseWords.objects.bulk_create(
        [CaseWords(case=case, words=join_words(islice(words, MAX_WORDS)))],
        update_conflicts=True,
        unique_fields=["case"],
        update_fields=["words"],
    )


def find_matches(typed: str) -> QuerySet[CaseWords] | None:
    """Return the index rows that match every typed word, or None if no word was typed.

    A word also matches as a prefix, and a host also matches its subdomains.
    """
    terms: list[Term] = []
    for token in _split_tokens(_URL.sub(_subject_of_link, typed)):
        if "." in token:
            terms.append(Term(_host_words(token)[0], False))
        else:
            terms += (Term(word, len(word) >= SHORTEST_PREFIX) for word in _plain_words(token))
    return CaseWords.objects.filter(words__has_all=terms[:MAX_TERMS]) if terms else None


def _subject_of_link(url: re.Match[str]) -> str:
    """Return a URL's host or, for a link to one of the portal's own pages, its last id."""
    ids = _ID.findall(url[0]) if url[0].startswith(f"{settings.UCAP_BASE_URL}/") else []
    return str(ids[-1]) if ids else url[1]


def _texts(case: Case) -> Iterator[str]:
    """Yield the case's texts, the most useful first, since only `MAX_WORDS` are indexed."""
    yield from (str(case.uuid), *case.request_uuids)
    yield f"{case.tenant.uuid} {case.tenant.contact_email}" if case.tenant else case.complainant
    yield from (row.origin for row in case.sites.all())
    yield from case.records.values_list("job", flat=True).distinct()
    yield from (case.subject, case.report_message)
    yield from case.notes.order_by("-created_at").values_list("text", flat=True)[:MAX_TEXTS]
    yield from case.history.order_by("-created_at").values_list("message", flat=True)[:MAX_TEXTS]
    for item in case.evidence:
        yield from _strings(item)


def _strings(item: dict[str, Any]) -> Iterator[str]:
    return (value for value in item.values() if isinstance(value, str))


def _words(text: str) -> Iterator[str]:
    for token in _split_tokens(text):
        yield from _plain_words(token)
        if "." in token:
            yield from _host_words(token)


def _split_tokens(text: str) -> list[str]:
    """Split text into words, keeping together those joined by dots or hyphens. An id is one word."""
    whole_ids = _ID.sub(lambda match: match[0].replace("-", ""), text)
    return _TOKEN.findall(unicodedata.normalize("NFKC", whole_ids).lower())


def _plain_words(token: str) -> list[str]:
    if not token.isascii():
        token = "".join(
            each
            for each in unicodedata.normalize("NFKD", token.casefold())
            if each.isalnum() or each in ".-_"
        )
    return [word[:MAX_WORD_LENGTH] for word in re.findall(r"[^\W_]+", token)]


def _host_words(token: str) -> list[str]:
    """Return the host and each of its parent domains, as one word each."""
    host = token if token.isascii() or len(token) > 253 else idna_to_ascii(token).decode() or token
    labels = host.replace("-", "__").split(".")[-MAX_LABELS:]
    return ["_".join(labels[start:])[:MAX_WORD_LENGTH] for start in range(max(1, len(labels) - 1))]
