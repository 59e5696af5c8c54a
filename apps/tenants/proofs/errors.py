class ProofFailed(Exception):
    """Says what was looked up, what was found and what to change."""

    # Whether the site's own servers said that the proof is not there.
    definite = False

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class ProofAbsent(ProofFailed):
    definite = True
