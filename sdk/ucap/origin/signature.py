"""One RFC 9421 signature of a received message: what it covers, and the bytes that were signed."""

from typing import Any

from ucap.origin.message import Message
from ucap.origin.results import Reason, VerificationError
from ucap.signatures import serialise_input, serialise_item

MAX_COMPONENTS = 64


def list_tagged_labels(message: Message, tag: str) -> list[str]:
    """Return the labels of the message's signatures that have this tag."""
    # Other schemes use a Signature field alone, so only with an agent does that count as an attempt to sign.
    if not (
        message.field("signature-input") or (message.field("signature") and message.field("signature-agent"))
    ):
        return []
    inputs = message.structured("signature-input", "dictionary", Reason.MALFORMED_SIGNATURE)
    return [label for label, (_, parameters) in inputs.items() if parameters.get("tag") == tag]


class Signature:
    """One labelled signature of a message. Raises `VerificationError` if it is malformed."""

    def __init__(self, message: Message, label: str) -> None:
        self._message = message
        self._label = label
        inputs = message.structured("signature-input", "dictionary", Reason.MALFORMED_SIGNATURE)
        values = message.structured("signature", "dictionary", Reason.MALFORMED_SIGNATURE)
        self.components, self._parameters = inputs[label]
        self.value: bytes = values.get(label, (None,))[0]
        if not isinstance(self.value, bytes):
            raise VerificationError(
                Reason.MALFORMED_SIGNATURE, f"The Signature field has no bytes for {label!r}."
            )
        if not (
            isinstance(self.components, list)
            and len(self.components) <= MAX_COMPONENTS
            and all(isinstance(name, str) for name, _ in self.components)
        ):
            raise VerificationError(
                Reason.MALFORMED_SIGNATURE, f"Components are a list of at most {MAX_COMPONENTS} names."
            )
        self.created: int = self._parameter("created", int)
        self.key_id: str = self._parameter("keyid", str)
        self.expires: int | None = self._parameter("expires", int, required=False)
        self.algorithm: str | None = self._parameter("alg", str, required=False)
        self.nonce: str | None = self._parameter("nonce", str, required=False)
        self.covered = {name for name, parameters in self.components if not parameters}

    def check_time(self, now: float, skew: float) -> None:
        if self.created > now + skew:
            raise VerificationError(
                Reason.NOT_YET_VALID, f"The signature is dated {self.created - now:.0f} s ahead."
            )
        if self.expires is not None and self.expires < now - skew:
            raise VerificationError(Reason.EXPIRED, f"The signature expired {now - self.expires:.0f} s ago.")
        if self.expires is not None and self.expires < self.created:
            raise VerificationError(
                Reason.MALFORMED_SIGNATURE, "The signature expires before it was created."
            )

    def base(self) -> bytes:
        """Return the signature base: the bytes that were signed."""
        identifiers = [serialise_item(name, parameters) for name, parameters in self.components]
        if len(set(identifiers)) < len(identifiers):
            raise VerificationError(Reason.MALFORMED_SIGNATURE, "The signature lists a component twice.")
        lines, value_of = "", self._message.component
        for identifier, (name, parameters) in zip(identifiers, self.components, strict=True):
            lines += f"{identifier}: {value_of(name, parameters)}\n"
        return f'{lines}"@signature-params": {serialise_input(identifiers, self._parameters)}'.encode()

    def _parameter(self, name: str, kind: type, *, required: bool = True) -> Any:
        value = self._parameters.get(name)
        if type(value) is not kind and (required or value is not None):
            raise VerificationError(
                Reason.MALFORMED_SIGNATURE, f"The parameter {name!r} is missing or of the wrong type."
            )
        return value
