"""Finds the crawlers' requests in a web server's log."""

from ucap.logs.entry import Entry, LogError
from ucap.logs.files import LogFile, LogReader
from ucap.logs.reader import LogParser

__all__ = ["Entry", "LogError", "LogFile", "LogParser", "LogReader"]
