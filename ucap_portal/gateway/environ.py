"""Builds the WSGI environ of a request."""

import sys
from typing import Any

_UNPREFIXED = {"content-type": "CONTENT_TYPE", "content-length": "CONTENT_LENGTH"}
_CONSTANTS = {
    "SCRIPT_NAME": "",
    "wsgi.errors": sys.stderr,
    "wsgi.multiprocess": True,
    "wsgi.multithread": True,
    "wsgi.run_once": False,
    "wsgi.version": (1, 0),
}


def build_environ(scope: Any) -> dict[str, Any]:
    """Return the WSGI environ for an RSGI scope, without `wsgi.input`."""
    server_name, _, server_port = scope.server.rpartition(":")
    environ = {
        **_CONSTANTS,
        "REQUEST_METHOD": scope.method,
        "PATH_INFO": scope.path.encode().decode("latin-1"),
        "QUERY_STRING": scope.query_string.encode().decode("latin-1"),
        "SERVER_PROTOCOL": f"HTTP/{scope.http_version}",
        "SERVER_NAME": server_name.strip("[]"),
        "SERVER_PORT": server_port,
        "REMOTE_ADDR": scope.client.rpartition(":")[0].strip("[]"),
        "HTTP_HOST": scope.authority or "",
        "wsgi.url_scheme": scope.scheme,
    }
    headers = scope.headers
    for name in headers:
        # WSGI spells `X_Forwarded_For` as it does `X-Forwarded-For`, and a proxy replaces only the latter.
        if "_" not in name:
            key = _UNPREFIXED.get(name) or f"HTTP_{name.upper().replace('-', '_')}"
            # Granian leaves out a value that is not ASCII, so such a header is present and empty.
            environ[key] = (";" if name == "cookie" else ",").join(headers.get_all(name))
    if ";" in environ.get("CONTENT_TYPE", ""):
        environ["CONTENT_TYPE"] = _without_charset(environ["CONTENT_TYPE"])
    return environ


def _without_charset(content_type: str) -> str:
    """Remove the charset, since all text is UTF-8 and Django would crash on one such as `hex`."""
    media_type, *parameters = content_type.split(";")
    boundary = [each for each in parameters if each.strip().lower().startswith("boundary=")]
    return ";".join([media_type, *boundary])
