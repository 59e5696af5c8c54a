"""Runs Django, a WSGI application, under granian's RSGI interface.

Granian's own WSGI interface has one pool of threads for all callers, sets no deadline on a slow client, and
cannot tell `X_Forwarded_For` from `X-Forwarded-For`. Here an event loop does the waiting, so that a thread
is taken only while Django has work to do.
"""
