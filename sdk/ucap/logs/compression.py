"""Decompresses gzip, bzip2, xz and Zstandard as the bytes arrive, and limits what they unpack to."""

import bz2
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from ucap.logs.entry import LogError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK_BYTES = 32 * 1024  # A block is searched several times, so it should stay in the processor's cache.
# Logs shrink about tenfold, and one line repeated about 300-fold. A gzip bomb shrinks 1,000-fold.
MAX_RATIO = 400
# An xz or Zstandard file says how much memory it needs. 64 MiB is enough for `xz -9` and `zstd -19`.
_LIMITED_WINDOW_BITS, _LARGEST_WINDOW_BITS = 26, 31
_LONGEST_SIGNATURE = 10


class UnpackingError(LogError):
    """A file is damaged, encrypted or past a limit, so that what was read of it is not the whole."""


class SizeLimit:
    """Limits what a log unpacks to: `max_length` bytes, and `MAX_RATIO` times its own size."""

    def __init__(self, max_length: int | None) -> None:
        self._max_length = max_length

    def enforce(self, packed: int, unpacked: int) -> None:
        if self._max_length is None:
            return
        if unpacked > self._max_length:
            raise UnpackingError(f"The log is longer than {self._max_length:,} bytes. Split it.")
        if unpacked > MAX_RATIO * max(packed, 2**16):
            raise UnpackingError("The file unpacks to far more than any log would. Send it uncompressed.")


class _Codec(Protocol):
    """What the decompressors of `bz2`, `lzma` and `zstd` have in common."""

    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int) -> bytes: ...


class _GzipCodec:
    """Gives zlib's decompressor the interface of the others."""

    def __init__(self) -> None:
        self._zlib = zlib.decompressobj(16 + zlib.MAX_WBITS)
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        plain = self._zlib.decompress(self._zlib.unconsumed_tail + data, max_length)
        self.eof, self.unused_data = self._zlib.eof, self._zlib.unused_data
        self.needs_input = len(plain) < max_length
        return plain


class Compression(NamedTuple):
    """A format. `make_codec` takes the base-2 logarithm of the memory that it may use."""

    name: str
    signature: bytes
    make_codec: Callable[[int], _Codec]


_COMPRESSIONS = (
    Compression("gzip", rb"\x1f\x8b", lambda bits: _GzipCodec()),
    Compression("bzip2", rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", lambda bits: bz2.BZ2Decompressor()),
    Compression("xz", rb"\xfd7zXZ\x00", lambda bits: lzma.LZMADecompressor(memlimit=2**bits + 2**20)),
    Compression(
        "Zstandard",
        # A file from `pzstd` starts with a skippable frame.
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        lambda bits: zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: bits}),
    ),
)


def find_compression(start: bytes) -> Compression | None:
    """Return the format that a file's first bytes show, whatever the file is named."""
    return next((each for each in _COMPRESSIONS if re.match(each.signature, start)), None)


class Decompressor:
    """Decompresses a file in pieces of limited size, or passes it through if it is not compressed."""

    def __init__(self, *, limits_memory: bool) -> None:
        self._window_bits = _LIMITED_WINDOW_BITS if limits_memory else _LARGEST_WINDOW_BITS
        self._start: bytes | None = b""
        self._compression: Compression | None = None
        self._codec: _Codec | None = None

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Yield what these bytes unpack to. Feed `b""` to end."""
        is_end = not data
        if self._start is not None:
            self._start += data
            if not is_end and len(self._start) < _LONGEST_SIGNATURE:
                return
            data, self._start = self._start, None
            self._compression = find_compression(data)
        if not self._compression:
            yield from (data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES))
            return
        try:
            yield from self._decompress(self._compression, data)
        except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            # The libraries have no exception of their own for this.
            if "memory" in str(error).lower():
                raise UnpackingError(
                    f"The {self._compression.name} file takes too much memory to unpack. "
                    "Compress it again with the default settings."
                ) from None
            raise describe_damage(self._compression.name) from None
        if is_end and self._codec:
            raise describe_damage(self._compression.name)

    def _decompress(self, compression: Compression, data: bytes) -> Iterator[bytes]:
        # Rotated logs are often joined with `cat`, and some tools pad a file with zeros.
        while data := data if self._codec else data.lstrip(b"\0"):
            codec = self._codec = self._codec or compression.make_codec(self._window_bits)
            yield codec.decompress(data, BLOCK_BYTES)
            while not (codec.eof or codec.needs_input):
                yield codec.decompress(b"", BLOCK_BYTES)
            if not codec.eof:
                return
            data, self._codec = codec.unused_data, None


def describe_damage(format_name: str) -> UnpackingError:
    return UnpackingError(f"The {format_name} file is damaged or cut short. Copy or download it again.")
