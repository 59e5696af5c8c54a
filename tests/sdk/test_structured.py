import http_sf
from hypothesis import given, settings
from hypothesis import strategies as st

from ucap.origin.structured import parse

FIELD = 'sig1=("@method" "a";key="b");created=1;nonce="x=";alg=ed;created=2;flag'
PIECES = st.sampled_from([*';,"()\\= \t:?1aAé', "", ";n=1", '";"', ", b=()"])


def outcome(work):
    try:
        return repr(work())
    except ValueError:
        return "refused"


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.lists(st.tuples(st.integers(0, 95), PIECES, st.integers(0, 2)), max_size=3))
def test_parsing_signature_input_in_parts_agrees_with_the_library(edits):
    value = FIELD
    for place, piece, removed in edits:
        value = value[:place] + piece + value[place + removed :]
    expected = outcome(lambda: http_sf.parse(value.encode("ascii"), tltype="dictionary"))
    assert outcome(lambda: parse("signature-input", value, "dictionary")) == expected
