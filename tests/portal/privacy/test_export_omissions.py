"""The export holds every record that the organisation can open, and names what it leaves out."""

import csv
import io
import zipfile

from django.utils import timezone

from apps.privacy import export
from tests.portal import world
from tests.portal.visitors import member_of
from tests.support.clients import record_line


def files_in(content):
    archive = zipfile.ZipFile(io.BytesIO(content))
    return {name: archive.read(name).decode() for name in archive.namelist()}


def download(member):
    return files_in(member.get("settings/data").press("Download").response.content)


def exported_ids(files):
    return sorted(row["request_uuid"] for row in csv.DictReader(files["records.csv"].splitlines()))


def test_unlocked_records_are_exported_once(owner, fleet, monkeypatch):
    monkeypatch.setattr(export, "ROWS_PER_STEP", 2)
    world.backdate_claim(owner, days=1)
    listed, member = fleet.crawl("https://example.org/now"), member_of(owner)
    *unlocked, withheld = (record_line(f"https://example.org/{n}", world.ago(days=n)) for n in range(2, 6))
    fleet.ship(*unlocked, withheld)
    owner.check(*unlocked)
    wanted = sorted([listed, *(line["request_uuid"] for line in unlocked)])
    files = download(member)
    assert exported_ids(files) == wanted
    assert "LEFT-OUT.txt" not in files
    assert not member.get("settings/data").all(".notice")

    world.claim_of(owner).update(history_since=world.ago(days=3, hours=1))
    assert exported_ids(download(member)) == wanted


def test_a_site_without_its_proof_is_named_before_and_in_the_download(paused, owner, fleet):
    fleet.crawl("https://example.org/")
    world.claim_of(owner).update(absent_since=timezone.now())
    member = member_of(owner)
    for path in ("settings/data", "settings/data/delete"):
        assert "proof is missing: example.org" in " ".join(member.get(path).all(".notice"))
    files = download(member)
    assert not exported_ids(files)
    assert "https://example.org" in files["LEFT-OUT.txt"]


def test_so_is_one_that_loses_its_proof_during_the_download(paused, owner, monkeypatch):
    stream_csv = export.stream_csv

    def lose_the_proof_meanwhile(caller):
        yield from stream_csv(caller)
        world.claim_of(owner).update(absent_since=timezone.now())

    monkeypatch.setattr(export, "stream_csv", lose_the_proof_meanwhile)
    assert "https://example.org" in download(member_of(owner))["LEFT-OUT.txt"]
