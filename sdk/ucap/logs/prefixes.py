"""What `grep`, syslog and container runtimes put before a server's line."""

import re

ISO_TIME = r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ][0-9:]{8}(?:[.,][0-9]{1,9})?+(?:Z|[+-][0-9:]{4,5})?+"
# A letter past f tells a file's name from an IPv6 address, and what follows tells it from a host and port.
_FILE = (
    r"(?![0-9]{4}-[0-9]{2}-[0-9]{2}T|[<#])(?:[A-Z]:(?=\\))?+"
    r'(?:[0-9a-fA-F.-]*+[^\s:"\[{|][^\s:"|;,]{0,300}+|\(standard input\)):(?![0-9]++\s)'
)
# These few numbers also start IPv6 addresses that are in use.
_LINE_NUMBER = r"(?!(?:0|64|200[1-3]|24[01][0-9]|26[0-3][0-9]|280[0-9]):[0-9a-f]*+:)[0-9]++:"
_SYSLOG_TIME = r"\w{3,4}+\.?+ ++[0-9]{1,2}+ [0-9:.]{8,15}+"
_SYSLOG = rf"(?:<[0-9]++>)?+(?:{_SYSLOG_TIME}|{ISO_TIME}) (?:[^ ]++(?<!:) )?+[^ ]++(?<=:) "
_RFC_5424 = r"<[0-9]++>1 (?:[^ ]++ ){5}- "
_CONTAINER = rf"{ISO_TIME} (?:std(?:out|err) [FP] )?+"
_COMPOSE = r"[\w.@-]++ ++\| "
_KUBECTL = r"\[pod/[^ ]++ "

_GREP = re.compile(rf"(?:{_FILE}|)(?:{_LINE_NUMBER}|)")

PREFIX = rf"{_GREP.pattern}(?:{_COMPOSE}|{_KUBECTL}|)(?:{_SYSLOG}|{_RFC_5424}|{_CONTAINER}|)"
"""A pattern that may match nothing."""

_PREFIX = re.compile(PREFIX)
_ISO_TIME = re.compile(ISO_TIME)


def remove_prefix(text: str) -> str:
    return _PREFIX.sub("", text, count=1)


def remove_grep_prefix(text: str) -> str:
    return _GREP.sub("", text, count=1)


def starts_with_time(text: str) -> bool:
    return bool(_ISO_TIME.match(text))


def find_times(prefix: str) -> list[str]:
    """Return the times in a prefix that have a year."""
    return _ISO_TIME.findall(prefix[:1000])
