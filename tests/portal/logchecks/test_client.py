"""The SDK's weaker match, against the portal's API."""

import io
from types import SimpleNamespace

import msgspec

from tests.portal.logchecks.logs import crawled, line
from ucap.client import check_entries
from ucap.client.models import Record
from ucap.logs import LogReader


def test_lines_without_an_id_are_matched_with_the_listed_records(owner, fleet):
    def records(since, until):
        return msgspec.convert(list(owner.every("/requests", since=since, until=until)), list[Record])

    client = SimpleNamespace(records=records, verify=list, service=SimpleNamespace(signs_as="ours"))
    uuid, _ = crawled(fleet, "/a?key=s3cret"), crawled(fleet, "/b")
    log = "\n".join([line("/a?key=s3cret"), line("/a"), line("/b", address="203.0.113.9")])
    findings = check_entries(LogReader(io.BytesIO(log.encode()), user_agents=["SearchBot"]), [client])
    said = [(finding.result, finding.matched_uuid) for finding in findings]
    assert said == [("matched", uuid), ("unmatched", None), ("unmatched", None)]
