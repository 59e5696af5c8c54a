"""One spelling for each email address, so that addresses can be compared exactly."""

import re

from ada_url import idna_to_ascii

MAX_EMAIL_LENGTH = 254
# No quoting, source routes or address literals: they are other ways to spell someone else's mailbox.
_ATOM = r"[a-z0-9#$&'*+/=?^_`{|}~-]+"
_ADDRESS = re.compile(rf"{_ATOM}(\.{_ATOM})*@([a-z0-9-]{{1,63}}\.)+[a-z][a-z0-9-]{{1,62}}")


def canonical_email(text: str) -> str:
    """Return the address in lower case with an ASCII domain, or raise `ValueError`."""
    local, _, domain = text.strip().rpartition("@")
    if len(text) <= 4 * MAX_EMAIL_LENGTH and local.isascii():
        address = f"{local.lower()}@{idna_to_ascii(domain).decode()}"
        # "=?" would be read as an encoded word once it is in a header.
        if len(address) <= MAX_EMAIL_LENGTH and _ADDRESS.fullmatch(address) and "=?" not in address:
            return address
    raise ValueError("Give an email address, such as admin@example.org.")


def fold_mailbox(address: str) -> str:
    """Return a canonical address without its `+tag` or the dots before the `@`, to count mail by.

    Many providers deliver all those spellings to one person. Others do not, so never mail the result.
    """
    local, _, domain = address.rpartition("@")
    return f"{local.partition('+')[0].replace('.', '')}@{domain}"
