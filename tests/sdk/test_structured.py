import http_sf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ucap.origin.structured import parse

FIELDS = {
    "signature": f"sig1=:{'Ab+/' * 21}AB==:",
    "signature-input": 'sig1=("@method" "a";key="b");created=1;nonce="x=";alg=ed;created=2;flag',
}
PIECES = st.sampled_from([*';,"()\\= \t:?1aAé', "", ";n=1", '";"', ", b=()"])


def outcome(work):
    try:
        return repr(work())
    except ValueError:
        return "refused"


@pytest.mark.parametrize("name", FIELDS)
@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.lists(st.tuples(st.integers(0, 95), PIECES, st.integers(0, 2)), max_size=3))
def test_the_shortcuts_agree_with_the_library(name, edits):
    value = FIELDS[name]
    for place, piece, removed in edits:
        value = value[:place] + piece + value[place + removed :]
    expected = outcome(lambda: http_sf.parse(value.encode("ascii"), tltype="dictionary"))
    assert outcome(lambda: parse(name, value, "dictionary")) == expected
