"""The API for sites, members and tokens."""
