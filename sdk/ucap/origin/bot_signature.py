"""The checks that Web Bot Auth and UCAP make of a signature before any key is needed."""

import re
from typing import Any

from ucap.origin.agents import Agent, AgentType, read_agent
from ucap.origin.message import Message
from ucap.origin.results import Reason, VerificationError
from ucap.origin.signature import Signature
from ucap.signatures import REQUEST_ID_FIELD, UCAP_COMPONENTS
from ucap.wire import REQUEST_ID_PATTERN

_REQUEST_ID = re.compile(REQUEST_ID_PATTERN)


class BotSignature(Signature):
    """A signature that has an expiry and covers the request's target, as Web Bot Auth requires."""

    expires: int

    def __init__(self, message: Message, label: str) -> None:
        super().__init__(message, label)
        self.expires = self._parameter("expires", int)
        if self.covered.isdisjoint(("@authority", "@target-uri")):
            raise VerificationError(
                Reason.TARGET_NOT_COVERED, "The signature covers neither @authority nor @target-uri."
            )

    def agent(self) -> Agent:
        """Return the agent in the `Signature-Agent` member that this signature covers."""
        url, parameters = self._member()
        try:
            agent_type = AgentType(str(parameters.get("type", AgentType.DIRECTORY)))
        except ValueError:
            known = ", ".join(AgentType)
            raise VerificationError(
                Reason.UNSUPPORTED, f"The Signature-Agent's type is none of {known}."
            ) from None
        if not isinstance(url, str) or not (agent := read_agent(url, agent_type)):
            wanted = "origin" if agent_type is AgentType.DIRECTORY else "URL"
            raise VerificationError(
                Reason.MALFORMED_AGENT, f"The Signature-Agent is not a quoted HTTPS {wanted}."
            )
        return agent

    def request_uuid(self) -> str | None:
        """Return the request id if the signature covers all that UCAP requires, and otherwise None."""
        value = self._message.field(REQUEST_ID_FIELD)
        if value is None or REQUEST_ID_FIELD not in self.covered:
            return None
        if not _REQUEST_ID.match(value):
            raise VerificationError(
                Reason.MALFORMED_REQUEST_ID, "Crawler-Request-ID is not one lowercase UUIDv4."
            )
        return value if self.covered.issuperset(UCAP_COMPONENTS) else None

    def _member(self) -> Any:
        if not (field := self._message.field("signature-agent")):
            raise VerificationError(
                Reason.NO_AGENT, "The request has no Signature-Agent to say where its key is."
            )
        if field.startswith('"'):
            members = {
                self._label: self._message.structured("signature-agent", "item", Reason.MALFORMED_AGENT)
            }
        else:
            members = self._message.structured("signature-agent", "dictionary", Reason.MALFORMED_AGENT)
        keys = [parameters.get("key") for name, parameters in self.components if name == "signature-agent"]
        covered = [key for key in members if key in keys or "signature-agent" in self.covered]
        if not covered:
            raise VerificationError(Reason.AGENT_NOT_COVERED, "The signature does not cover Signature-Agent.")
        return members[self._label if self._label in covered else covered[-1]]
