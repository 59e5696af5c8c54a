"""Searching and showing the audit log, for an organisation's owners and for staff."""
