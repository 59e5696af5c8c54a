"""Reads the line of a server's configuration that defines its log: `log_format` or `LogFormat`."""

import re

from ucap.logs.entry import LogError
from ucap.logs.layouts import Layout
from ucap.logs.names import get_meaning, normalise_name

MAX_LENGTH = 4000
_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_DIRECTIVE = re.compile(r"^\s*+(log_format|LogFormat|CustomLog)\s", re.IGNORECASE | re.MULTILINE)
_ARGUMENT = re.compile(rf"#[^\n]*+|({_STRING}|;|[^\s;]++)", re.DOTALL)
_ONLY_STRINGS = re.compile(rf"(?:(?:{_STRING})\s*+)++(?:;|[\w-]++)?+", re.DOTALL)
_ESCAPE = re.compile(r"""\\(["'\\t])""")
_APACHE_VALUE = re.compile(r"%%|%[<>!0-9,]*+(?:\{([^}]*+)\})?+[<>]?+(\^\w\w|[a-zA-Z])")
# `%v` is left out: it is the server's main name, which need not be the host that was asked for.
_APACHE_NAMES = {
    "a": "remote_addr", "h": "remote_host", "m": "request_method", "q": "args", "r": "request",
    "s": "status", "U": "uri", "V": "host",
}  # fmt: skip
_EPOCH_UNITS = ("sec", "msec", "usec")


def parse_log_format(text: str, id_field: str | None = None) -> Layout:
    """Return the layout for a whole directive or just its format string, or raise `LogError`."""
    if len(text) > MAX_LENGTH:
        raise LogError(f"The log format is longer than {MAX_LENGTH:,} characters.")
    description = _get_format_string(re.sub(r"\\\r?\n", "", text.replace("\xa0", " ").strip())).strip()
    if "$" not in description:
        description = _APACHE_VALUE.sub(_translate_apache_value, description)
    id_name = normalise_name(id_field or "")
    layout = Layout(description, is_whole=True, id_name=id_name)
    if not layout.names:
        raise LogError(
            "The log format has no values. Give nginx's log_format line or Apache's LogFormat line."
        )
    if not any(name == id_name or get_meaning(name)[0] in ("id", "user_agent") for name in layout.names):
        raise LogError(
            "The log format has neither the User-Agent nor the Crawler-Request-ID header, "
            "so nothing in that log tells a crawler from a visitor."
        )
    return layout


def _get_format_string(text: str) -> str:
    """Return the format without the directive's other words, its quotes and their escapes."""
    if len(directives := list(_DIRECTIVE.finditer(text))) > 1 and directives[1][1].lower() != "customlog":
        raise LogError("That is more than one log format. Give only the one that this log uses.")
    text = text[: directives[1].start()] if len(directives) > 1 else text
    if not (directives or (_ONLY_STRINGS.fullmatch(text) and _is_quoted_whole(text))):
        return _unescape(text)
    arguments = [word for word in _ARGUMENT.findall(text[directives[0].end() if directives else 0 :]) if word]
    arguments = arguments[: arguments.index(";")] if ";" in arguments else arguments
    strings = [_unescape(word[1:-1] if word[0] in "\"'" else word) for word in arguments]
    return "".join(string for string in strings if "$" in string or "%" in string or not _is_name(string))


def _is_quoted_whole(text: str) -> bool:
    """Return whether the quotes are the configuration's. In `"$a" "$b"` they are the log's own."""
    return text[0] == "'" or '\\"' in text or text.count('"') == 2


def _is_name(argument: str) -> bool:
    """Return whether an argument is the format's name, an option or a file, not a part of the format."""
    return bool(re.fullmatch(r"[\w/.-]*\w[\w/.-]*(?:=!?[\w-]+)?", argument))


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda escape: "\t" if escape[1] == "t" else escape[1], text)


def _translate_apache_value(value: re.Match[str]) -> str:
    """Return one of Apache's `%` directives as nginx would write it."""
    argument, letter = value.groups()
    if letter is None:
        return "%"
    if letter == "i" and argument:
        return f"${{http_{normalise_name(argument)}}}"
    if letter == "t":
        argument = (argument or "").removeprefix("begin:").removeprefix("end:")
        if not argument:
            return "[${time_local}]"
        is_time = argument in _EPOCH_UNITS or bool(re.search("%[TXcs]|%H.*%M", argument))
        return "${time}" if is_time else "${date}" if re.search("%[FDdex]", argument) else "${other}"
    return f"${{{_APACHE_NAMES.get(letter, 'other')}}}"
