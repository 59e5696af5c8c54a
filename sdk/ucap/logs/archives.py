"""Unpacks zip, tar and compressed files in one pass, without seeking and without writing to disk."""

import itertools
import re
import struct
import tarfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, NamedTuple, cast

from ucap.logs.compression import (
    BLOCK_BYTES,
    Decompressor,
    SizeLimit,
    UnpackingError,
    describe_damage,
    find_compression,
)

# A zip that holds a .tar.gz of gzipped logs has four.
MAX_LAYERS = 4
# A load balancer writes a file every five minutes, so this is a month of them.
MAX_FILES = 10_000
MAX_NAME_LENGTH = 200
# `tarfile` reads a member's name and attributes into memory, however long the header says they are.
_MAX_TAR_HEADER_BYTES = 64 * 1024
_ZIP = re.compile(rb"PK(\x03\x04|\x05\x06)")
# What follows the header of an empty file in a zip that was written to a pipe: a checksum and two sizes.
_EMPTY_ZIP_DESCRIPTOR = re.compile(rb"PK\x07\x08\0{12}(?:\0{8})?(?=PK)")
_MAX_ZIP_HEADER_BYTES = 4096
_TAR = re.compile(rb".{257}ustar(\x00| {2}\x00)", re.DOTALL)
_UNSUPPORTED = {b"7z\xbc\xaf\x27\x1c": "7z", b"Rar!\x1a\x07": "RAR", b"\x04\x22\x4d\x18": "LZ4"}
_SPREADSHEET_MEMBER = re.compile(r"xl/workbook\.xml|Configurations2/.*")
_UNPACK_IT = "Unpack it, and use the files in it."


class Member(NamedTuple):
    """A file that needs no more unpacking. `problem` says why it has no content, if it cannot be read."""

    path: tuple[str, ...]
    """The given file's name, and then the name inside each archive."""
    chunks: Iterable[bytes] = ()
    problem: str = ""


class Unpacker:
    """Unpacks the files of one log. If `max_length` is given, they share the limits of size and number."""

    def __init__(self, max_length: int | None) -> None:
        self._is_limited = max_length is not None
        self._size_limit = SizeLimit(max_length)
        # Counted at each depth, so that headers, padding and members that are no logs count too.
        self._bytes_by_depth: Counter[int] = Counter()
        self._files = 0
        self.path: tuple[str, ...] = ()
        """The file that is being unpacked."""

    @property
    def bytes_read(self) -> int:
        return self._bytes_by_depth[0]

    def unpack(self, name: str, chunks: Iterable[bytes]) -> Iterator[Member]:
        """Yield the files in a file, or the file itself. Each must be read before the next is taken."""
        return self._unpack_file(Member((_clean_name(name),), chunks), depth=0)

    def _unpack_file(self, file: Member, depth: int) -> Iterator[Member]:
        self.path = file.path
        self._files += 1
        if self._is_limited and self._files > MAX_FILES:
            raise UnpackingError(f"There are more than {MAX_FILES:,} files. Check fewer at a time.")
        if file.problem:
            yield file
            return
        chunks = self._count(file.chunks, depth)
        yield from self._unpack_layer(file.path, chunks, depth)
        if depth:
            # The archive's next member comes after whatever was left unread of this one.
            for _ in chunks:
                pass

    def _unpack_layer(self, path: tuple[str, ...], chunks: Iterator[bytes], depth: int) -> Iterator[Member]:
        if depth > MAX_LAYERS:
            raise UnpackingError(f"It is packed more than {MAX_LAYERS} times over. {_UNPACK_IT}")
        start, chunks = _peek(chunks, tarfile.BLOCKSIZE)
        if find_compression(start):
            yield from self._unpack_layer(path, self._count(self._decompress(chunks), depth + 1), depth + 1)
        elif read_members := _read_tar if _is_tar(start) else _read_zip if _ZIP.match(start) else None:
            for member in read_members(path, chunks):
                yield from self._unpack_file(member, depth + 1)
                self.path = path
        elif kind := next((kind for magic, kind in _UNSUPPORTED.items() if start.startswith(magic)), None):
            yield Member(path, problem=f"This is packed with {kind}, which cannot be read. {_UNPACK_IT}")
        else:
            yield Member(path, chunks)

    def _count(self, chunks: Iterable[bytes], depth: int) -> Iterator[bytes]:
        for chunk in filter(None, chunks):
            self._bytes_by_depth[depth] += len(chunk)
            self._size_limit.enforce(self.bytes_read, self._bytes_by_depth[depth])
            yield chunk

    def _decompress(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        decompressor = Decompressor(limits_memory=self._is_limited)
        for chunk in itertools.chain(chunks, [b""]):
            yield from decompressor.feed(chunk)


def _peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """Return at least the first `size` bytes, if there are so many, and all the chunks from the start."""
    start = b""
    while len(start) < size and (chunk := next(chunks, b"")):
        start += chunk
    return start, itertools.chain([start] if start else [], chunks)


def _is_tar(start: bytes) -> bool:
    try:
        # The oldest format has no signature, only a header with a checksum.
        return bool(tarfile.TarInfo.frombuf(start[: tarfile.BLOCKSIZE], "utf-8", "replace"))
    except tarfile.HeaderError:
        return bool(_TAR.match(start))


def _clean_name(name: str) -> str:
    """Return a name that is safe to store and show. Of a long one, the end says most."""
    name = "".join(each if each.isprintable() else "\ufffd" for each in name[-MAX_NAME_LENGTH:])
    return name.removeprefix("./")


def _read_zip(path: tuple[str, ...], chunks: Iterable[bytes]) -> Iterator[Member]:
    with _explain_zip_errors():
        for raw_name, content in _list_zip_members(_ZipInput(chunks)):
            name = _clean_name(raw_name.decode(errors="replace"))
            if _SPREADSHEET_MEMBER.fullmatch(name):
                raise UnpackingError("This is a spreadsheet. Save it as CSV, and use that.")
            if not name.endswith("/") or any(content):
                yield Member((*path, name), _read_zip_member(content))


class _ZipInput:
    """Gives `stream_unzip` its chunks, and can make it start again after an empty member."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._recent = self._rest = b""

    def __iter__(self) -> Iterator[bytes]:
        while chunk := self._rest or next(self._chunks, b""):
            self._recent, self._rest = self._recent[-_MAX_ZIP_HEADER_BYTES:] + chunk, b""
            yield chunk

    def skip_empty_member(self, name: bytes) -> bool:
        """Go on after the member whose header was just read, if it is empty. Return whether it was."""
        start = rb"PK\x03\x04.{22}" + re.escape(struct.pack("<H", len(name))) + b"(..)" + re.escape(name)
        if not (header := re.search(start, self._recent, re.DOTALL)):
            return False
        end = header.end() + int.from_bytes(header[1], "little")
        while len(self._recent) < end + _MAX_ZIP_HEADER_BYTES and (chunk := next(self._chunks, b"")):
            self._recent += chunk
        if descriptor := _EMPTY_ZIP_DESCRIPTOR.match(self._recent, end):
            self._recent, self._rest = b"", self._recent[descriptor.end() :]
        return bool(descriptor)


def _list_zip_members(source: _ZipInput) -> Iterator[tuple[bytes, Iterable[bytes]]]:
    # Imported here because it loads ciphers, which slows the start of every command.
    from stream_unzip import NotStreamUnzippable, stream_unzip

    while True:
        try:
            for name, _, content in stream_unzip(source, chunk_size=BLOCK_BYTES):
                yield name, content
            return
        except NotStreamUnzippable as error:
            # The library refuses every uncompressed member of no stated size.
            if not source.skip_empty_member(error.args[0]):
                raise
            yield error.args[0], ()


def _read_zip_member(content: Iterable[bytes]) -> Iterator[bytes]:
    with _explain_zip_errors():
        yield from content


@contextmanager
def _explain_zip_errors() -> Iterator[None]:
    import stream_inflate
    import stream_unzip

    try:
        yield
    except stream_unzip.MissingPasswordError:
        raise UnpackingError(f"The zip file is encrypted with a password. {_UNPACK_IT}") from None
    except stream_unzip.UnsupportedFeatureError:
        raise UnpackingError(f"This kind of zip file cannot be read. {_UNPACK_IT}") from None
    except (stream_unzip.UnzipError, stream_inflate.StreamInflateError):
        raise describe_damage("zip") from None


class _TarInput:
    """Lets `tarfile` read from chunks. While `header_budget` is set, it may read only so many bytes."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._rest = memoryview(b"")
        self.header_budget: int | None = _MAX_TAR_HEADER_BYTES

    def read(self, size: int) -> bytes:
        rest = self._rest or memoryview(next(self._chunks, b""))
        data, self._rest = bytes(rest[:size]), rest[size:]
        if self.header_budget is not None:
            self.header_budget -= len(data)
            if self.header_budget < 0:
                raise describe_damage("tar")
        return data


class _StrictTarInfo(tarfile.TarInfo):
    """Refuses a header that is damaged or missing, which `tarfile` would take for the archive's end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except (tarfile.HeaderError, ValueError, IndexError):
            raise describe_damage("tar") from None


def _read_tar(path: tuple[str, ...], chunks: Iterable[bytes]) -> Iterator[Member]:
    source = _TarInput(chunks)
    with (
        _explain_tar_errors(),
        tarfile.open(fileobj=cast(IO[bytes], source), mode="r|", tarinfo=_StrictTarInfo) as archive,
    ):
        while info := archive.next():
            source.header_budget = None
            member_path = (*path, _clean_name(info.name))
            if info.isfile():
                yield Member(member_path, _read_tar_member(cast(IO[bytes], archive.extractfile(info))))
            elif not info.isdir():
                yield Member(member_path, problem="This is a link or a device, not a file.")
            source.header_budget = _MAX_TAR_HEADER_BYTES
            # `tarfile` keeps these for every member.
            archive.members, archive.pax_headers = [], {}  # type: ignore[attr-defined]
        source.header_budget = None
        if any(chunk.strip(b"\0") for chunk in _read_tar_member(cast(IO[bytes], archive.fileobj))):
            raise UnpackingError(f"The tar file has more data after its end. {_UNPACK_IT}")


def _read_tar_member(content: IO[bytes]) -> Iterator[bytes]:
    with _explain_tar_errors():
        yield from iter(partial(content.read, BLOCK_BYTES), b"")


@contextmanager
def _explain_tar_errors() -> Iterator[None]:
    try:
        yield
    except tarfile.TarError:
        raise describe_damage("tar") from None
