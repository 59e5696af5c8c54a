"""Routing, middleware, error responses and outgoing HTTP."""
