"""Receives the mail that a portal sends."""

import email
import email.policy

from aiosmtpd.controller import Controller

from tests.support.waiting import eventually
from ucap_portal.demo.portal import free_port


class Mailbox:
    """A real SMTP server on loopback. It defers mail to the addresses in `refused`."""

    def __init__(self):
        self.messages = []
        self.refused = set()
        self.deliver = lambda: None  # for a test that holds the worker back
        self._server = Controller(self, hostname="127.0.0.1", port=free_port(), server_hostname="localhost")
        self.url = f"smtp://127.0.0.1:{self._server.port}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *exception):
        self._server.stop()

    async def handle_DATA(self, server, session, envelope):
        if self.refused.intersection(envelope.rcpt_tos):
            return "451 Try again later"
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def to(self, recipient, subject=""):
        """Return the mail received so far for this recipient, with these words in its subject."""
        return [mail for mail in self.messages if mail["To"] == recipient and subject in mail["Subject"]]

    def wait_for(self, recipient, subject):
        """Wait until there is such a mail, and return the latest."""
        self.deliver()
        return eventually(lambda: self.to(recipient, subject))[-1]
