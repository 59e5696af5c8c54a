"""Abuse reports and complaints, and the queue in which staff work on them."""
