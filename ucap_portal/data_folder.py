"""The folder in which an embedded portal keeps its database and generated secret."""

import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def open_folder(path: str) -> Path:
    """Create the folder, readable only by this user, if it does not exist, and return it."""
    folder = Path(path).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def database_file(folder: Path) -> Path:
    """Create the database file if it does not exist, and return its path."""
    file = folder / "portal.sqlite3"
    # SQLite would create it readable by everyone, and copies its mode to the write-ahead log.
    file.touch(mode=0o600)
    return file


def generated_secret(folder: Path) -> str:
    """Return the folder's secret key, generating it on first use."""
    file = folder / "secret-key"
    if not file.exists():
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            # Linking is atomic, so commands that start together agree on one whole secret.
            file.hardlink_to(draft.name)
    return file.read_text().strip()
