"""Text formats with fixed columns, each described as nginx's `log_format` would describe it."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from ucap.logs import values
from ucap.logs.entry import LogError
from ucap.logs.extras import ExtrasReader, Value, split_values
from ucap.logs.fields import Fields
from ucap.logs.names import NO_HEADERS, get_meaning, normalise_name
from ucap.logs.prefixes import PREFIX

# A variable whose name is not in `NAMES` is skipped. `$captures` is HAProxy's, and `$more` is for the
# columns that a vendor may add. Without it, values may follow as they do after the combined format.
_ENVOY_END = '"$http_x_forwarded_for" "$http_user_agent" "$trace_id" "$authority" "$upstream_host"'
_PROXY_MANAGER = (
    '$status - $request_method $scheme $host "$request_uri" [Client $remote_addr] [Length $size] [Gzip $gzip]'
)
_AWS_LOAD_BALANCER = (
    "$time_iso8601 $balancer $remote_addr:$port $backend $queued $waited $answered $status $backend_status "
    '$received $size "$request" "$http_user_agent"$more'
)
BUILT_IN = {
    "Envoy": f'[$start_time] "$request" $status $flags $received $size $duration $waited {_ENVOY_END}',
    "Istio": (
        f'[$start_time] "$request" $status $flags $details $termination "$failure" $received $size $duration '
        f"$waited {_ENVOY_END} $cluster $upstream_local $local $downstream_remote_address $sni $route"
    ),
    "HAProxy": (
        "$remote_addr:$port [$time_local] $frontend $backend $timers $status $size $request_cookie "
        '$response_cookie $termination $connections $queues $captures"$request"'
    ),
    "AWS Application Load Balancer": f"$type {_AWS_LOAD_BALANCER}",
    "AWS Classic Load Balancer": _AWS_LOAD_BALANCER,
    "Amazon S3": (
        '$owner $bucket [$time_local] $remote_addr $requester $trace_id $operation $key "$request" $status '
        '$error $size $object_size $duration $waited "$http_referer" "$http_user_agent"$more'
    ),
    "Nginx Proxy Manager": (
        f"[$time_local] $cache $upstream_status {_PROXY_MANAGER} "
        '[Sent-to $backend] "$http_user_agent" "$http_referer"'
    ),
    "Nginx Proxy Manager, without a backend": (
        f'[$time_local] {_PROXY_MANAGER} "$http_user_agent" "$http_referer"'
    ),
}

_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))", re.ASCII)
_MAX_VARIABLES = 200
_LONGEST_LINE = 64 * 1024
# What these hold is known, so they may contain the character that follows them, or have none after them.
_PATTERNS = {
    "status": r"[0-9]{1,3}+|-1?+",
    "timeiso8601": r"[0-9]{4}-[0-9T:.-]{14,26}+(?:Z|[+-]?+[0-9:]{1,5}+)?+",
    "timelocal": r"[0-9]{1,2}+/[^/ ]{3,10}+/[0-9:.]{13,23}+(?: [+-][0-9]{4})?+",
    "scheme": r"[a-z]*+",
    "isargs": r"\??+",
    "captures": r"(?:\{[^}]*+\} ){0,2}+",
    "more": r"(?: .*+)?+",
}
_BEFORE_A_VARIABLE = {"host": r"[^/ ]*+", "decoded_path": r'[^?" ]*+'}
_BEFORE_A_SPACE = {
    "request_line": r"[^ ]++(?: [^ ]++ HTTP/[0-9.]++)?+",
    "time": r"[^ ]++(?: [0-9]{2}:[0-9:.,]++)?+(?: [+-][0-9]{4})?+",
    "user_agent": r".{0,1000}?",
}
_LIST = r"[^ ]*+(?:(?:(?<=,) | : )[^ ]++)*+"
_QUOTED = r'[^"]*+(?:(?<=\\)(?<!\\\\)"[^"]*+)*+'
_ADDRESS_BEFORE_PORT = r"(?>[0-9a-fA-F:.\[\]]{1,47}(?=:))"
_HAPROXY_ESCAPE = re.compile(r"#([0-9A-F]{2})")
_NO_UUID = r"(?: (?:[^-]*+-(?!4[0-9a-fA-F]{3}-))*+[^-]*+$)?+"
# What may follow a line's last column in a JSON string: a line break, or added values that have no UUID.
_WRAPPED_END = r'(?:\\r)?+(?:\\n)?+".*+(?<=\})| (?!.*?-4[0-9a-fA-F]{3}-).*+(?<=\})'


class Layout:
    """Parses the lines of one format."""

    def __init__(self, description: str, *, is_whole: bool = False, id_name: str = "") -> None:
        """`is_whole` says that nothing is added after the described columns. May raise `LogError`."""
        first, *pieces = _VARIABLE.split(description)
        variables = [braced or plain for braced, plain in zip(pieces[::3], pieces[1::3], strict=True)]
        if len(variables) > _MAX_VARIABLES:
            raise LogError(f"The log format has more than {_MAX_VARIABLES} values.")
        self.is_json = first.startswith("{")
        self.has_unlabelled_values = "captures" in variables
        """Whether a UUID among the columns could be an id."""
        self.names = [normalise_name(variable) for variable in variables]
        line = without_id = PREFIX + re.escape(first)
        self._columns_after_quote: list[tuple[str, str]] = []
        has_open_end = False
        for index, (name, following) in enumerate(zip(self.names, pieces[2::3], strict=True)):
            pattern = _get_pattern(variables[index], following, is_last=index == len(variables) - 1)
            if pattern == _BEFORE_A_SPACE["user_agent"]:
                # Each more would multiply the time that a line can take.
                if has_open_end:
                    raise LogError("The log format has two user agents without quotes.")
                has_open_end = True
            line += f"({pattern}){re.escape(following)}"
            if name == id_name or get_meaning(name)[0] == "id":
                pattern = "-?+"
            without_id += f"(?:{pattern}){re.escape(following)}"
            self._columns_after_quote.append((pattern, following))
            if not is_whole and following.endswith('"') and '"' not in "".join(pieces[2 : 3 * index : 3]):
                # A vendor's format has no id before its first quote, so that part needs no look.
                without_id, self._columns_after_quote = '[^"]*+"', []
        self._line = re.compile(line + ("()" if is_whole else "((?: .*+)?+)"), re.DOTALL)
        self._without_id = re.compile(without_id + ("" if is_whole else _NO_UUID), re.DOTALL)

    def test_without_id(self, lines: Sequence[str], *, wrapped: bool = False) -> Iterator[object]:
        """Yield something true for each line in this format with no id in its column or at its end.

        `wrapped` lines are JSON objects that hold such a line.
        """
        test = (self._wrapped_without_id if wrapped else self._without_id).fullmatch
        if max(map(len, lines), default=0) <= _LONGEST_LINE:
            return map(test, lines)
        return (len(line) <= _LONGEST_LINE and test(line) for line in lines)

    @cached_property
    def _wrapped_without_id(self) -> re.Pattern[str]:
        """Return the pattern for a line in a JSON string. One with its own escapes does not fit."""
        columns = "".join(
            # The search for a closing quote passes the backslash before it.
            '[^"]*+"' + _escape_as_json(following[1:])
            if pattern == _QUOTED
            else f"(?:{pattern}){_escape_as_json(following)}"
            for pattern, following in self._columns_after_quote
        )
        return re.compile(rf'[^\\]*+\\"{columns}(?:{_WRAPPED_END})', re.DOTALL)

    def parse_line(self, text: str, number: int, extras: ExtrasReader) -> Fields | None:
        """Return the line's values, or None if it is not in this format."""
        if len(text) > _LONGEST_LINE or not (parts := self._line.fullmatch(text)):
            return None
        *texts, rest = parts.groups()
        if "\\" in text:
            texts = [values.unescape(each) for each in texts]
        fields = {name: [each] for name, each in zip(self.names, texts, strict=True)}
        added = split_values(rest) if rest else []
        if captures := fields.pop("captures", None):
            if not (captures[0] or added):
                fields[NO_HEADERS] = []
            # The first braces hold the request's headers. The log does not say which ones.
            headers = captures[0][1:].partition("}")[0].split("|")
            added = [Value("", _unescape_haproxy(header), True) for header in headers] + added
            fields["useragent"] = [next((each.text for each in added if values.is_product(each.text)), "")]
            fields["request"] = [_unescape_haproxy(fields["request"][0])]
        if added:
            extras.add(fields, added, number)
        return fields


@cache
def get_built_in() -> list[Layout]:
    return [Layout(description) for description in BUILT_IN.values()]


def _get_pattern(variable: str, following: str, *, is_last: bool) -> str:
    """Return the pattern for a variable, given the text between it and the next one."""
    name = normalise_name(variable)
    meaning, stop = get_meaning(name)[0], following[:1]
    if stop == '"' and name != "captures":
        return _QUOTED
    if name in _PATTERNS:
        return _PATTERNS[name]
    if stop == " ":
        is_list = meaning == "forwarded" or name.startswith("upstream")
        return _LIST if is_list else _BEFORE_A_SPACE.get(meaning, "[^ ]*+")
    if stop:
        return _ADDRESS_BEFORE_PORT if (meaning, stop) == ("client", ":") else f"[^{re.escape(stop)}]*+"
    if is_last:
        return ".*+"
    if meaning not in _BEFORE_A_VARIABLE:
        raise LogError(f"The log format has nothing between ${variable} and the next value.")
    return _BEFORE_A_VARIABLE[meaning]


def _unescape_haproxy(text: str) -> str:
    return values.unescape(_HAPROXY_ESCAPE.sub(r"\\x\1", text)) if "#" in text else text


def _escape_as_json(text: str) -> str:
    return re.escape(text.replace('"', '\\"'))
