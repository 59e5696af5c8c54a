"""The pages for sites, members and tokens."""
