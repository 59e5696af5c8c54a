"""The serializers and API fields of sites, members and tokens."""
