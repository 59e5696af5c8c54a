"""The names that servers, CDNs and log services give to each of a request's values."""

import re
from functools import lru_cache

# Where nginx, Traefik, IIS, Caddy, Cloudflare, AWS, Google and ModSecurity put a request's headers.
_HEADER_PLACES = (
    "", "x", "http", "request", "cs", "headers", "requestheaders", "httprequestheaders",
    "transactionrequestheaders", "httprequest",
)  # fmt: skip


def _headers(*names: str) -> tuple[str, ...]:
    return tuple(place + name for name in names for place in _HEADER_PLACES)


ID_HEADER = "crawlerrequestid"
# The parsers of text lines add these. No key of a log is normalised to one of them.
UNLABELLED_ID = "?id"
OTHER_ADDRESS = "?address"
OTHER_TEXT = "?text"
NO_HEADERS = "?noheaders"

# For each value, its names in order of preference.
NAMES: dict[str, tuple[str, ...]] = {
    "id": _headers(ID_HEADER, "crawlerid", "ucaprequestid", "ucapid"),
    "user_agent": (
        "clientrequestuseragent", *_headers("useragent"), "useragentoriginal", "clientuseragent",
        "useragentstring", "agent", "ua", "browser",
    ),
    "signature_agent": _headers("signatureagent"),
    "forwarded": _headers(
        "cfconnectingip", "trueclientip", "fastlyclientip", "xforwardedfor", "forwardedfor", "xff",
        "forwarded", "xrealip",
    ),
    "host": (
        "clientrequesthost", "requesthost", "xhostheader", "originalhost", *_headers("host"), "authority",
        "clientrequesthttphost", "vhost", "urldomain", "domain",
    ),
    "method": (
        "requestmethod", "method", "clientrequestmethod", "httprequesthttpmethod", "httpmethod", "csmethod",
        "transactionrequestmethod", "httprequestmethod", "httprequestrequestmethod",
        "clientrequesthttpmethodname", "verb",
    ),
    "request_line": ("requestrequestline", "requestline", "request"),
    "raw_target": (
        "originalrequesturiwithargs", "requesturi", "clientrequesturi", "transactionrequesturi",
        "httprequestrequesturl", "urloriginal", "urlfull", "xenvoyoriginpath", "xenvoyoriginalpath",
    ),
    # These two may leave the query to another field.
    "raw_path": ("requesturl", "httpurl", "url", "target", "httprequesturi"),
    "decoded_path": (
        "csuristem", "uri", "documenturi", "path", "requestpath", "clientrequestpath", "urlpath", "uripath",
        "page",
    ),
    "query": (
        "httprequestargs", "csuriquery", "args", "querystring", "query", "requestquery",
        "clientrequestquery", "urlquery", "uriquery", "requestquerystring",
    ),
    "client": (
        "requestclientip", "clientip", "httprequestclientip", "transactionclientip",
        "transactionremoteaddress", "cip", "remoteaddr", "requestremoteip", "remoteip", "requestremoteaddr",
        "sourceip", "clienthost", "ip", "httprequestremoteip", "downstreamremoteaddress", "networkclientip",
        "ipaddress", "clientipaddress", "sourceipaddress", "srcip", "clientaddress", "remoteaddress",
        "sourceaddress", "clientaddr", "visitorip", "remotehost", "address", "client",
    ),
    "time": (
        "edgestarttimestamp", "timeiso8601", "starttime", "timestamp", "ts", "transactiontime",
        "transactiontimestamp", "startutc", "time", "timelocal", "msec", "datetime", "dateandtime",
        "timegenerated", "eventtime", "startlocal", "date", "when", "timestampms", "timestampinms",
        "realtimetimestamp",
        # ModSecurity 3 gives its own time without a zone.
        "transactionresponseheadersdate",
    ),
    "status": (
        "status", "edgeresponsestatus", "responsecodesent", "responsestatus", "transactionresponsehttpcode",
        "scstatus", "statuscode", "downstreamstatus", "httpstatus", "httpstatuscode",
        "httpresponsestatuscode", "httprequeststatus", "responsecode", "responsestatuscode",
    ),
    # The server's whole line, as Docker, journald, Vector, Fluent Bit, Loki, Splunk and the clouds wrap it.
    "message": (
        "message", "log", "textpayload", "raw", "logline", "line", "content", "logentry", "logmessage",
        "body", "msg", "properties",
    ),
    # Only Traefik has these, and its RequestPath is the whole target as it was sent.
    "traefik": ("requestaddr", "routername"),
    # Only a CDN's own log has these. Nothing is in front of it, so a forwarding header is the visitor's word.
    "edge": ("xedgelocation", "xedgerequestid", "rayid"),
}  # fmt: skip

_MEANINGS = {name: (value, rank) for value, names in NAMES.items() for rank, name in enumerate(names)}
_ENDINGS = {ID_HEADER: "id", "useragent": "user_agent"}
_OF_THE_RESPONSE = re.compile("resp|sent|upstream|downstream|^sc|^origin")
_LAST = 1000
_NOT_PLAIN = re.compile(r"[^a-z0-9]")
_LONGEST_NAME = 100


def normalise_name(name: str) -> str:
    """Return a key or column name in lower case, with only its letters and digits."""
    return _normalise_name(name[:_LONGEST_NAME])


@lru_cache(maxsize=1024)
def _normalise_name(name: str) -> str:
    return _NOT_PLAIN.sub("", name.lower())


@lru_cache(maxsize=1024)
def get_meaning(name: str) -> tuple[str, int]:
    """Return the key of `NAMES` for a normalised name, or "", and its place in the order of preference."""
    if meaning := _MEANINGS.get(name):
        return meaning
    # Log services name a header by its full path, which differs between them.
    for ending, value in _ENDINGS.items():
        if name.endswith(ending) and not _OF_THE_RESPONSE.search(name):
            return value, _LAST
    return "", _LAST
