"""Reads a log that may be several files or an archive, with a parser of its own for each file."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from msgspec import structs

from ucap.logs.archives import Member, Unpacker
from ucap.logs.compression import BLOCK_BYTES, UnpackingError
from ucap.logs.entry import Entry, LogError
from ucap.logs.reader import MAX_NOTES, LogParser, Skipped
from ucap.logs.times import TimeParser


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


@dataclass(slots=True)
class LogFile:
    """What was read of one file, or of one member of an archive."""

    name: str | None
    """As in `Entry.file`."""
    lines: int = 0
    skipped: int = 0
    notes: tuple[Skipped, ...] = ()
    """Its share of `LogReader.notes`."""
    problem: str = ""
    """Why it could not be read as a log, if it could not."""


class LogReader:
    """Finds the entries in a stream, or in `(name, stream)` pairs. Iterate over it once.

    A stream may be compressed, or a zip or tar archive. `max_length` limits the bytes of all the files
    together, once unpacked. The other options are those of `LogParser`.
    """

    def __init__(
        self,
        stream: Readable | Iterable[tuple[str, Readable]],
        *,
        max_length: int | None = None,
        **options: Any,
    ) -> None:
        self._streams = [("", stream)] if hasattr(stream, "read") else stream
        self._options: dict[str, Any] = options | {"user_agents": tuple(options.get("user_agents", ()))}
        self._unpacker = Unpacker(max_length)
        self.parser = LogParser(**self._options)
        """The parser of the file that is being read."""
        self.times = TimeParser()
        """Has the count of times that could not be used, and an example."""
        self.untimed_example = ""
        """That example as a sentence, with the file's name."""
        self.files: list[LogFile] = []
        self.lines = self.skipped = 0
        self.notes: list[Skipped] = []
        self.samples: dict[int, str] = {}

    @property
    def bytes_read(self) -> int:
        return self._unpacker.bytes_read

    def __iter__(self) -> Iterator[Entry]:
        for entries in self.blocks():
            yield from entries

    def blocks(self) -> Generator[list[Entry], None, None]:
        """Yield the entries as a list for each block of each file, even if that list is empty."""
        try:
            for name, stream in self._streams:
                for member in self._unpacker.unpack(name, iter(partial(stream.read, BLOCK_BYTES), b"")):
                    yield from self._read_file(member)
        except UnpackingError as error:
            raise LogError(_prefix(_join(self._unpacker.path), str(error))) from None
        self._require_a_log()

    def _read_file(self, member: Member) -> Iterator[list[Entry]]:
        file = LogFile(_join(member.path), problem=member.problem)
        self.files.append(file)
        parser = self.parser = LogParser(**self._options)
        has_entries, lines_before = False, self.lines
        try:
            for entries in _parse(parser, member.chunks):
                has_entries = has_entries or bool(entries)
                self.lines = lines_before + parser.lines
                yield (
                    [structs.replace(entry, file=file.name) for entry in entries] if file.name else entries
                )
        except UnpackingError:
            raise
        except LogError as error:
            if has_entries:
                raise LogError(_prefix(file.name, str(error))) from None
            file.problem = str(error)
        finally:
            self.lines = lines_before
            if not file.problem:
                self._add_to_totals(file, parser)

    def _add_to_totals(self, file: LogFile, parser: LogParser) -> None:
        file.lines, file.skipped = parser.lines, parser.skipped
        file.notes = tuple(parser.notes[: MAX_NOTES - len(self.notes)])
        self.lines += file.lines
        self.skipped += file.skipped
        self.notes += file.notes
        self.samples = {note.line: parser.samples[note.line] for note in file.notes} | self.samples
        self.times.untimed += parser.times.untimed
        if parser.times.example and not self.times.example:
            self.times.example = parser.times.example
            self.untimed_example = _prefix(file.name, str(parser.times.example))

    def _require_a_log(self) -> None:
        """Raise `LogError` if no file was a log, since no entries would then mean that no crawler came."""
        if not self.files:
            raise LogError("The archive has no files in it.")
        unread = [file for file in self.files if file.problem]
        if unread and not self.lines:
            lead = "None of the files could be read as a log. " * (len(self.files) > 1)
            raise LogError(lead + _prefix(unread[0].name, unread[0].problem))


def _parse(parser: LogParser, chunks: Iterable[bytes]) -> Iterator[list[Entry]]:
    for chunk in chunks:
        yield from parser.feed(chunk)
    yield from parser.feed(b"")


def _join(path: tuple[str, ...]) -> str | None:
    return "/".join(filter(None, path)) or None


def _prefix(name: str | None, message: str) -> str:
    return f"{name}: {message}" if name else message
