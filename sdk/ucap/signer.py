"""Web Bot Auth signatures that cover what UCAP requires."""

from binascii import b2a_base64

import http_sf

from ucap.keys import PrivateKey
from ucap.signatures import TAG, UCAP_COMPONENTS
from ucap.wire import AgentForm

SIGNATURE_SECONDS = 60
_LABEL = "sig1"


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

    def sign(self, method: str, url: str, request_uuid: str, created: int, expires: int) -> dict[str, str]:
        """Return the headers to add to a request. `url` must be in the form that `WireURL` gives."""
        parameters = f"({self._components});created={created};expires={expires};{self._fixed_parameters}"
        base = (
            f'"@method": {method}\n'
            f'"@authority": {url.split("/", 3)[2]}\n'
            f'"@target-uri": {url}\n'
            f'"crawler-request-id": {request_uuid}\n'
            f"{self._agent_line}\n"
            f'"@signature-params": {parameters}'
        )
        signature = b2a_base64(self._key.sign(base.encode()), newline=False).decode()
        return {
            "Crawler-Request-ID": request_uuid,
            "Signature-Agent": self._agent_field,
            "Signature-Input": f"{_LABEL}={parameters}",
            "Signature": f"{_LABEL}=:{signature}:",
        }
