import pytest

from tests.portal.cases.desk import Desk


@pytest.fixture
def desk(owner):
    return Desk(owner)
