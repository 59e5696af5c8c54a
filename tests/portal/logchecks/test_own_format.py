"""A log in a format of the site's own, read with the server's format line."""

import pytest

from tests.portal.logchecks.logs import ADDRESS, BROWSER, OUR_NAME, OURS, crawled, results, upload
from tests.portal.visitors import member_of
from tests.portal.world import ago

FORMAT = (
    "log_format mine '$time_iso8601|$remote_addr|$request_method|$request_uri|'\r\n"
    "    '$http_user_agent|$http_crawler_request_id';"
)


@pytest.fixture
def me(owner, fleet):
    return member_of(owner)


def test_a_refused_log_is_read_once_its_format_line_is_given(me, fleet):
    at = ago(hours=1)
    start = f"{at.isoformat(timespec='seconds')}|{ADDRESS}|GET"
    log = f"{start}|/account|{BROWSER}|-\n{start}|/a|{OUR_NAME}|{crawled(fleet, '/a', at)}\n".encode()
    assert "give its log_format or LogFormat line" in upload(me, log).text
    assert results(upload(me, log, log_format=FORMAT)) == [OURS]


def test_a_format_line_that_cannot_serve_is_refused_with_the_cause(me):
    assert "The log format has no values" in upload(me, b"a line\n", log_format="combined").text
