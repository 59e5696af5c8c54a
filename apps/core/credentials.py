"""Bearer secrets, of which only a hash is ever stored."""

import hashlib
import secrets
from uuid import uuid4

from django.db import models
from django.utils import timezone


class Credential(models.Model):
    """The abstract model of a token or one-time link."""

    # Lets people, and secret scanners, tell one kind of token from another.
    PREFIX: str

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    secret_hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    def generate_secret(self) -> str:
        """Set `secret_hash` for a new secret, and return the secret. This does not save the row."""
        secret = self.PREFIX + secrets.token_urlsafe(32)
        self.secret_hash = hash_secret(secret)
        return secret


def hash_secret(secret: str) -> str:
    """Return the hash that a secret is stored and looked up by."""
    # 256 random bits cannot be guessed, so a slow or keyed hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
