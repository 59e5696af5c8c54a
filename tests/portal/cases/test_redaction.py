from uuid import UUID

from tests.portal import world


def test_redaction_takes_words_out_of_the_search(desk, fleet, staff):
    request = fleet.crawl(desk.origin, job="jobname")
    case = desk.open("personal", requests=[UUID(request)])
    for subject, word in (
        ({"request_uuid": request}, "jobname"),
        ({"report_uuid": str(case.uuid)}, "personal"),
    ):
        assert len(staff.list_all("/cases", q=word)) == 1
        assert staff.post("/redactions", subject).is_success
        assert word not in world.dump_database()
    assert bytes(case.records.get().target_hash) == b""
