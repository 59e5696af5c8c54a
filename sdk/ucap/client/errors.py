"""The exceptions that the site API's client raises."""


class ClientError(Exception):
    """A call could not be made, or its response could not be used."""


class DiscoveryError(ClientError):
    """The operator has no UCAP service that can be trusted."""


class APIError(ClientError):
    """The service refused a call."""

    def __init__(self, message: str, status: int, code: str | None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.retry_after = retry_after
