"""The signing proxy: an adapter of `Crawler` for clients in any language.

`server` accepts connections, `session` reads one client's requests, and `exchange` sends each to its site,
over a connection from `pool`. `http1` and `http2` give both versions of HTTP the one interface in `streams`.
"""
