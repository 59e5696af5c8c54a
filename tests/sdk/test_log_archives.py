"""Logs that are compressed, in archives, or several files."""

import bz2
import gzip
import io
import json
import lzma
import random
import tarfile
import zipfile
from contextlib import suppress

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.archives import tar_of, zip_of
from tests.support.memory import measure_memory
from ucap.cli import main
from ucap.logs import LogError, LogParser, LogReader, archives
from ucap.logs.compression import zstd

ID = "550e8400-e29b-41d4-a716-446655440000"
VISITOR = '192.0.2.40 - - [09/Oct/2026:23:59:50 +0200] "GET /a HTTP/1.1" 200 1 "-" "Bot"'
LOG = f'{VISITOR}\n{VISITOR} "{ID}"\n'.encode()
TABLE = f"Crawler-Request-ID,path\n{ID},/b\n".encode()
PICTURE = b"\x89PNG\r\n" + random.Random(1).randbytes(600_000)
COMPRESSORS = {"gzip": gzip.compress, "bzip2": bz2.compress, "xz": lzma.compress, "Zstandard": zstd.compress}
PACKERS = COMPRESSORS | {
    "zip": lambda data: zip_of({"a.log": data}),
    "tar": lambda data: tar_of({"a.log": data}),
    "tar.xz": lambda data: lzma.compress(tar_of({"a.log": data}), preset=0),
    "zipped gzip": lambda data: zip_of({"a.gz": gzip.compress(data)}),
}


class Trickle:
    """A stream that cannot seek, and gives at most `most` bytes at a time."""

    def __init__(self, data, most=1 << 20):
        self._stream, self._most = io.BytesIO(data), most

    def read(self, size):
        return self._stream.read(min(size, self._most))


def places(data, **options):
    return [(entry.file, entry.line) for entry in LogReader(Trickle(data), **options)]


def refusal(data, **options):
    with pytest.raises(LogError) as raised:
        places(data, **options)
    return str(raised.value)


@pytest.mark.parametrize("most", [1, 7, 4096])
@pytest.mark.parametrize("kind", PACKERS)
def test_every_kind_is_read_from_a_stream(kind, most):
    data = PACKERS[kind](LOG)
    reader = LogReader(Trickle(data, most))
    assert [(entry.line, entry.request_uuid) for entry in reader] == [(2, ID)]
    assert (reader.lines, reader.skipped, reader.bytes_read) == (2, 0, len(data))


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_compressed_files_may_be_joined_padded_and_pushed(compress):
    data = compress(LOG * 3000) + bytes(4) + compress(LOG) + bytes(512)
    parser = LogParser()
    pushed = [entry for piece in (data, b"") for block in parser.feed(piece) for entry in block]
    assert len(places(data)) == len(pushed) == 3001


@pytest.mark.parametrize("pack", [zip_of, tar_of])
def test_each_member_has_its_own_format_and_one_that_is_no_log_is_reported(pack):
    members = {
        "logs/": b"",
        "logs/a.log": LOG + b"oops",
        "logo.png": PICTURE,
        "empty.log": b"",
        "old.7z": b"7z\xbc\xaf\x27\x1c",
        "old.tgz": gzip.compress(tar_of({"./b.csv": TABLE.decode().encode("utf-16")})),
    }
    reader = LogReader(Trickle(pack(members)))
    assert [(each.file, each.line, each.target) for each in reader] == [
        ("logs/a.log", 2, "/a"),
        ("old.tgz/b.csv", 2, "/b"),
    ]
    assert [file.name for file in reader.files if file.problem] == ["logo.png", "old.7z"]
    assert [(file.name, note.line) for file in reader.files for note in file.notes] == [("logs/a.log", 3)]
    assert (reader.lines, reader.skipped) == (5, 1)


def test_a_link_is_reported_and_a_name_is_made_printable():
    link = tarfile.TarInfo("latest.log")
    link.type, link.linkname = tarfile.SYMTYPE, "a.log"
    reader = LogReader(Trickle(link.tobuf() + tar_of({"x" * 300 + "\x1b\udcff.log": LOG})))
    assert [entry.file for entry in reader] == ["x" * 194 + "\ufffd\ufffd.log"]
    assert "link" in reader.files[0].problem


def test_a_tar_of_the_oldest_format_is_not_taken_for_text():
    data = bytearray(tar_of({"a.log": LOG}, tarfile.USTAR_FORMAT))
    data[257:265], data[148:156] = bytes(8), b" " * 8
    data[148:155] = b"%06o\0" % sum(data[:512])
    assert places(bytes(data)) == [("a.log", 2)]


def encrypted_zip():
    data = bytearray(zip_of({"a.log": LOG}))
    data[6] |= 1
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (encrypted_zip(), "encrypted with a password"),
        (zip_of({"a.log": LOG}, zipfile.ZIP_LZMA), "This kind of zip file cannot be read"),
        (
            zip_of({"a.log": LOG}, zipfile.ZIP_STORED).replace(b"GET", b"PUT"),
            "a.log: The zip file is damaged",
        ),
        (zip_of({}), "no files"),
        (zip_of({"a.png": PICTURE, "b.log": b""}), "None of the files could be read as a log. a.png: "),
        (zip_of({"[Content_Types].xml": b"<a/>", "xl/workbook.xml": b"<a/>"}), "Save it as CSV"),
        (tar_of({"a.log": LOG, "b.gz": gzip.compress(LOG)[:-9]}), "b.gz: The gzip file is damaged"),
        (tar_of({"a.log": LOG, "b.log": LOG}, tarfile.GNU_FORMAT)[:1024], "The tar file is damaged or cut"),
        (tar_of({"a.log": LOG}) * 2, "more data after its end"),
        (gzip.compress(tar_of({"a.log": LOG}))[:-4], "The gzip file is damaged"),
        (b"Rar!\x1a\x07\x01\x00", "packed with RAR"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_that_cannot_be_read_says_why(data, message):
    assert message in refusal(data)


@pytest.mark.parametrize("kind", PACKERS)
def test_a_file_that_is_cut_anywhere_is_refused_or_has_lost_nothing(kind):
    data = PACKERS[kind](LOG * 2)
    for length in range(300 if kind == "tar" else 10, min(len(data), 2500), 5):
        try:
            assert len(places(data[:length])) == 2, length
        except LogError as error:
            assert "cut short" in str(error), length  # noqa: PT017


@pytest.mark.parametrize("kind", sorted(set(PACKERS) - {"tar"}))
def test_a_bomb_is_refused_in_flat_memory(kind):
    message, _, peak = measure_memory(refuse_within_limits, PACKERS[kind](b"x" * 28_000_000))
    assert "far more than any log would" in message
    assert peak < 20_000_000


def refuse_within_limits(data):
    return refusal(data, max_length=2**31)


@pytest.mark.parametrize("pack", [zip_of, lambda members: gzip.compress(tar_of(members))])
def test_members_share_the_limits_even_if_they_are_no_logs(pack, monkeypatch):
    data = pack(
        {"a.log": LOG, **{f"{number}.txt": PICTURE[:9] + b"no log " * 100_000 for number in range(3)}}
    )
    assert "longer than 2,000,000" in refusal(data, max_length=2_000_000)
    monkeypatch.setattr(archives, "MAX_FILES", 3)
    assert "more than 3 files" in refuse_within_limits(data)
    assert places(data) == [("a.log", 2)]


def test_nesting_is_limited():
    deepest = zip_of({"a.tgz": gzip.compress(tar_of({"b.gz": gzip.compress(LOG)}))})
    assert places(deepest) == [("a.tgz/b.gz", 2)]
    assert "packed more than 4 times" in refusal(gzip.compress(deepest))


def test_a_header_cannot_ask_for_much_memory():
    assert "damaged" in refusal(tar_of({"x" * 1_000_000: LOG}))
    wide_xz = lzma.compress(LOG, filters=[{"id": lzma.FILTER_LZMA2, "dict_size": 2**27, "mf": lzma.MF_HC3}])
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    for data in (wide_xz, compressor.compress(LOG) + compressor.flush()):
        assert "too much memory" in refuse_within_limits(data)
        assert places(data) == [(None, 2)]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.sampled_from([pack(LOG) for pack in PACKERS.values()]),
    st.lists(st.tuples(st.integers(0, 1600), st.integers(0, 255)), max_size=3),
)
def test_damage_gives_no_other_error(data, changes):
    damaged = bytearray(data)
    for index, byte in changes:
        damaged[index % len(data)] = byte
    with suppress(LogError):
        assert len(places(bytes(damaged), max_length=10**7)) <= 1


def test_the_command_takes_several_files_and_names_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"a.log": LOG + b"oops", "b.zip": zip_of({"b.csv": TABLE, "c.png": PICTURE})}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    done = CliRunner().invoke(main, ["logs", "parse", *files, "-", "--json"], input=bz2.compress(LOG))
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(row["file"], row["line"]) for row in rows] == [("a.log", 2), ("b.zip/b.csv", 2), ("-", 2)]
    assert "Line 3 of a.log was skipped" in done.stderr
    assert "b.zip/c.png was not read" in done.stderr
    assert CliRunner().invoke(main, ["logs", "parse", "b.zip"]).stdout.startswith(f"b.csv, line 2:  {ID}")

    missing = CliRunner().invoke(main, ["logs", "parse", "a.log", "d.log"])
    assert (missing.exit_code, missing.stdout, "d.log" in missing.stderr) == (3, "", True)
