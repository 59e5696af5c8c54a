import pytest

from tests.support.installing import RELEASES, install_release


@pytest.fixture(scope="module", params=RELEASES.values(), ids=RELEASES)
def release(request, tmp_path_factory):
    return install_release(tmp_path_factory.mktemp("release"), request.param)
