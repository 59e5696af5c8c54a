"""The operator's logo, accent colour and legal links."""
