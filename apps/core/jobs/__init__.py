"""Periodic jobs and queued tasks."""
