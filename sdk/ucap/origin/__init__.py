"""The website's side of the SDK: verifying signed requests."""
