"""The ways in which a check of a proof fails."""


class ProofFailed(Exception):
    """A check failed. The message says what was looked up, what was found and what to change."""

    # Whether the site's own servers said that the proof is not there.
    definite = False

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class ProofAbsent(ProofFailed):
    """The site's own servers answered that the proof is not there."""

    definite = True
