"""The endpoints that site administrators call."""
