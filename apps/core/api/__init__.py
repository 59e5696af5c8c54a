"""The base endpoint, and what it uses to parse, validate, paginate and describe API calls."""
