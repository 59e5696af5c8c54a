"""Finds the crawlers' requests in a web server's log."""

from ucap.logs.entry import Entry, LogError
from ucap.logs.reader import LogParser, LogReader

__all__ = ["Entry", "LogError", "LogParser", "LogReader"]
