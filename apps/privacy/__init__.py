"""Audit log pages, export and deletion of organisations, redaction, and the retention schedule."""
