"""Incidents that group cases with one cause, the alerts that suggest them, and public notices."""
