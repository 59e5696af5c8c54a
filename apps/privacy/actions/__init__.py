"""Redacting personal data, and deleting an organisation."""

from apps.privacy.actions.deletion import delete_organisation
from apps.privacy.actions.redaction import decide_redaction_request, redact, request_redaction

__all__ = ["decide_redaction_request", "delete_organisation", "redact", "request_redaction"]
