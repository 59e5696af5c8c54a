"""Web Bot Auth signatures that cover what UCAP requires."""

import re
from binascii import b2a_base64
from collections.abc import Mapping

import http_sf

from ucap.keys import PrivateKey
from ucap.signatures import TAG, UCAP_COMPONENTS
from ucap.wire import AgentForm

SIGNATURE_SECONDS = 60
_LABEL = "sig1"

_HEADER_NAME = re.compile(r"[a-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[\t -~]*")
# The signer sets or covers the first five itself. The rest may change on the way to the site.
_RESERVED_HEADERS = {
    *("crawler-request-id", "host", "signature", "signature-agent", "signature-input"),
    *("connection", "keep-alive", "proxy-authorization", "te", "transfer-encoding", "upgrade"),
}


def clean_header_name(name: str) -> str:
    """Return a header's name as a signature lists it, or raise `ValueError` if it cannot be signed."""
    cleaned = name.strip().lower()
    if not _HEADER_NAME.fullmatch(cleaned) or cleaned in _RESERVED_HEADERS:
        raise ValueError(f"{name!r} is not a header that can be added to a signature.")
    return cleaned


def clean_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Return further headers as a signature covers them, or raise `ValueError`."""
    cleaned = {}
    for name, value in headers.items():
        if not (isinstance(value, str) and _HEADER_VALUE.fullmatch(value)):
            raise ValueError(f"To be signed, the value of {name} must be one line of ASCII text.")
        cleaned[clean_header_name(name)] = value.strip()
    if len(cleaned) < len(headers):
        raise ValueError("A header to sign is named twice. Join its values with a comma.")
    return cleaned


class Signer:
    """Signs a crawler's requests. For speed, the parts that never change are serialised only once."""

    def __init__(self, key: PrivateKey, operator: str, form: AgentForm = AgentForm.DICTIONARY) -> None:
        agent = http_sf.ser(operator)
        if form == AgentForm.DICTIONARY:
            component, self._agent_field = f'"signature-agent";key="{_LABEL}"', f"{_LABEL}={agent}"
        else:
            component, self._agent_field = '"signature-agent"', agent
        self._key = key
        self._agent_line = f"{component}: {agent}"
        self._components = " ".join([*(f'"{name}"' for name in UCAP_COMPONENTS), component])
        self._fixed_parameters = f'keyid="{key.key_id}";alg="ed25519";tag="{TAG}"'

    def sign(
        self,
        method: str,
        url: str,
        request_uuid: str,
        created: int,
        expires: int,
        headers: Mapping[str, str] | None = None,
    ) -> dict[str, str]:
        """Return the headers to add to a request, with the further `headers` that the signature covers.

        `url` must be in the form that `WireURL` gives, and `headers` in that of `clean_headers`.
        """
        components, lines = self._components, self._agent_line
        for name, value in headers.items() if headers else ():
            components += f' "{name}"'
            lines += f'\n"{name}": {value}'
        parameters = f"({components});created={created};expires={expires};{self._fixed_parameters}"
        base = (
            f'"@method": {method}\n'
            f'"@authority": {url.split("/", 3)[2]}\n'
            f'"@target-uri": {url}\n'
            f'"crawler-request-id": {request_uuid}\n'
            f"{lines}\n"
            f'"@signature-params": {parameters}'
        )
        signature = b2a_base64(self._key.sign(base.encode()), newline=False).decode()
        return {
            **(headers or {}),
            "Crawler-Request-ID": request_uuid,
            "Signature-Agent": self._agent_field,
            "Signature-Input": f"{_LABEL}={parameters}",
            "Signature": f"{_LABEL}=:{signature}:",
        }
