"""The forms for sites, members and tokens."""
