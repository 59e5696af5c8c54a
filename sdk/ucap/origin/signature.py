"""One Web Bot Auth signature of a received request: what it claims, before any key is involved."""

import re
from functools import lru_cache
from typing import Any

import http_sf

from ucap.origin.message import Message
from ucap.origin.results import Reason, Refusal
from ucap.signatures import REQUEST_ID_FIELD, TAG, UCAP_COMPONENTS
from ucap.urls import InvalidURL, parse_target
from ucap.wire import REQUEST_ID_PATTERN

MAX_COMPONENTS = 64

_REQUEST_ID = re.compile(REQUEST_ID_PATTERN)
_ORIGIN = re.compile(r"https://[^/?#@\\\s]{1,300}/?", re.IGNORECASE)


def signature_labels(message: Message) -> list[str]:
    # Other schemes use a Signature field alone, so only with an agent does that count as an attempt to sign.
    if not (
        message.field("signature-input") or (message.field("signature") and message.field("signature-agent"))
    ):
        return []
    inputs = message.structured("signature-input", "dictionary", Reason.MALFORMED_SIGNATURE)
    return [label for label, (_, parameters) in inputs.items() if parameters.get("tag") == TAG]


class Signature:
    def __init__(self, message: Message, label: str) -> None:
        self._message = message
        self._label = label
        inputs = message.structured("signature-input", "dictionary", Reason.MALFORMED_SIGNATURE)
        values = message.structured("signature", "dictionary", Reason.MALFORMED_SIGNATURE)
        self._components, self._parameters = inputs[label]
        self.value: bytes = values.get(label, (None,))[0]
        if not isinstance(self.value, bytes):
            raise Refusal(Reason.MALFORMED_SIGNATURE, f"The Signature field has no bytes for {label!r}.")
        if not (
            isinstance(self._components, list)
            and len(self._components) <= MAX_COMPONENTS
            and all(isinstance(name, str) for name, _ in self._components)
        ):
            raise Refusal(
                Reason.MALFORMED_SIGNATURE, f"Components are a list of at most {MAX_COMPONENTS} names."
            )
        self.created: int = self._parameter("created", int)
        self.expires: int = self._parameter("expires", int)
        self.key_id: str = self._parameter("keyid", str)
        self.algorithm = self._parameters.get("alg", "ed25519")
        self._covered = {name for name, parameters in self._components if not parameters}
        if self._covered.isdisjoint(("@authority", "@target-uri")):
            raise Refusal(
                Reason.TARGET_NOT_COVERED, "The signature covers neither @authority nor @target-uri."
            )

    def base(self) -> bytes:
        identifiers = [http_sf.ser(component) for component in self._components]
        if len(set(identifiers)) < len(identifiers):
            raise Refusal(Reason.MALFORMED_SIGNATURE, "The signature lists a component twice.")
        lines = [
            f"{identifier}: {self._message.component(*component)}\n"
            for identifier, component in zip(identifiers, self._components, strict=True)
        ]
        # The parameters as they came, in their order, serialised behind an empty list to save a second pass.
        parameters = http_sf.ser([([], self._parameters)]).removeprefix("()")
        return f'{"".join(lines)}"@signature-params": ({" ".join(identifiers)}){parameters}'.encode()

    def operator(self) -> str:
        """The origin named by the `Signature-Agent` member that this signature covers."""
        url, parameters = self._agent()
        if parameters.get("type", "directory") != "directory":
            raise Refusal(Reason.UNSUPPORTED, "Only a Signature-Agent of the type 'directory' is supported.")
        if not isinstance(url, str) or not (origin := agent_origin(url)):
            raise Refusal(Reason.MALFORMED_AGENT, "The Signature-Agent is not a quoted HTTPS origin.")
        return origin

    def request_uuid(self) -> str | None:
        """The request id, if the signature covers all that UCAP requires."""
        value = self._message.field(REQUEST_ID_FIELD)
        if value is None or REQUEST_ID_FIELD not in self._covered:
            return None
        if not _REQUEST_ID.match(value):
            raise Refusal(Reason.MALFORMED_REQUEST_ID, "Crawler-Request-ID is not one lowercase UUIDv4.")
        return value if self._covered.issuperset(UCAP_COMPONENTS) else None

    def _agent(self) -> Any:
        if not (field := self._message.field("signature-agent")):
            raise Refusal(Reason.NO_AGENT, "The request has no Signature-Agent to say where its key is.")
        if field.startswith('"'):
            members = {
                self._label: self._message.structured("signature-agent", "item", Reason.MALFORMED_AGENT)
            }
        else:
            members = self._message.structured("signature-agent", "dictionary", Reason.MALFORMED_AGENT)
        keys = [parameters.get("key") for name, parameters in self._components if name == "signature-agent"]
        covered = [key for key in members if key in keys or "signature-agent" in self._covered]
        if not covered:
            raise Refusal(Reason.AGENT_NOT_COVERED, "The signature does not cover Signature-Agent.")
        return members[self._label if self._label in covered else covered[-1]]

    def _parameter(self, name: str, kind: type) -> Any:
        if type(value := self._parameters.get(name)) is not kind:
            raise Refusal(
                Reason.MALFORMED_SIGNATURE, f"The parameter {name!r} is missing or of the wrong type."
            )
        return value


@lru_cache(maxsize=256)
def agent_origin(url: str) -> str | None:
    """The normal spelling of an HTTPS origin, or None for anything else."""
    try:
        return parse_target(url).origin if _ORIGIN.fullmatch(url) else None
    except InvalidURL:
        return None
