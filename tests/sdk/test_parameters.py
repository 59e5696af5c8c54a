from datetime import UTC, datetime

import pytest

from ucap.cli.report import report


def read(*arguments):
    values = report.make_context("report", list(arguments)).params
    return values["since"], values["until"]


def test_a_date_alone_is_all_of_that_day():
    assert read("--since", "2026-12-02", "--until", " 2026-12-02 ") == (
        datetime(2026, 12, 2, tzinfo=UTC),
        datetime(2026, 12, 2, 23, 59, 59, tzinfo=UTC),
    )


@pytest.mark.parametrize("time", ["2026-12-02T00:00:00Z", "2026-12-02 01:00+01:00", "1796169600"])
def test_a_time_is_taken_as_it_is(time):
    assert read("--since", time, "--until", time) == (datetime(2026, 12, 2, tzinfo=UTC),) * 2
