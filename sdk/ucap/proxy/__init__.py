"""The signing proxy: an adapter of `Crawler` for clients in any language.

`server` accepts connections, `session` reads one client's requests, and `exchange` sends each to its site.
"""
