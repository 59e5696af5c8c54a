import os
import re
from pathlib import Path

import pytest

from tests.support import requirements


def test_every_row_names_tests_that_exist_and_claim_it():
    claims, listed = requirements.find_marked_tests(), requirements.find_listed_tests()
    assert set(claims) == set(listed), "A row has no test, or a test claims a row that does not exist."
    stale = {row: tests for row, tests in listed.items() if not tests or set(tests) - set(claims[row])}
    assert not stale, "Run `make conformance`."


@pytest.mark.skipif("UCAP_SHARED_DIR" not in os.environ, reason="needs the list of requirements")
def test_the_page_has_every_requirement_at_its_level():
    source = (Path(os.environ["UCAP_SHARED_DIR"]) / "spec/requirements.md").read_text()
    rows = [(row["id"], row["level"]) for row in requirements.ROW.finditer(requirements.PAGE.read_text())]
    assert rows == re.findall(r"^\| ([A-Z]{3}-\d+) \| (\w+) \|", source, re.MULTILINE)
