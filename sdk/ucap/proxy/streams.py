"""What the proxy needs of either version of HTTP, so that each of its rules is written once."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator

from h2.errors import ErrorCodes

from ucap.proxy.messages import Headers, Request, Response


class NoAnswer(ConnectionError):
    """The connection closed before any of the response had come."""

    def __init__(self) -> None:
        super().__init__("The site closed the connection without answering.")


class Declined(Exception):
    """An HTTP/2 site says that it has not acted on a request. That is routine, and causes no backoff."""

    def __init__(self, error_code: int) -> None:
        super().__init__("The site asked for the request to be sent again.")
        self.error_code = error_code
        self.is_temporary = error_code == ErrorCodes.REFUSED_STREAM


class Stream(ABC):
    """One request and its response, with a client or with a site. One task may read while another writes."""

    @property
    @abstractmethod
    def is_closed(self) -> bool: ...

    @property
    @abstractmethod
    def is_in_body(self) -> bool:
        """Whether more of the peer's body is still to be read."""

    @abstractmethod
    def write_request(self, request: Request, target: str, headers: Headers) -> None:
        """Send a request's head to a site at once. `headers` starts with Host."""

    @abstractmethod
    def write_response(
        self, request: Request, status: int, reason: bytes, headers: Headers, length: int | None
    ) -> None:
        """Queue a response's head for a client. The next `write_body` sends it."""

    @abstractmethod
    async def write_body(self, data: bytes, *, is_last: bool) -> None:
        """Send part of a body, no faster than the peer takes it."""

    @abstractmethod
    async def read_response(self, method: bytes, timeout: float) -> Response:
        """Return the next head from a site, which may be an interim one."""

    @abstractmethod
    def take_body(self) -> bytes:
        """Return a part of the body that has already come, if any has."""

    @abstractmethod
    async def read_body(self) -> bytes:
        """Return the next part of the body, or none at its end."""

    @abstractmethod
    def close(self) -> None:
        """End the stream, and tell the peer if either message is unfinished."""

    async def iterate_body(self) -> AsyncGenerator[bytes, None]:
        while data := await self.read_body():
            yield data
