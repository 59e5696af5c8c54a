class ProofFailed(Exception):
    """Says what was looked up, what was found and what to change."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
