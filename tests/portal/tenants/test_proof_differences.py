"""How a wrong value is told from the right one."""

import pytest

from apps.tenants.proofs.differences import find_difference

PREFIX, SECRET = "ucap-verification=", "5d41402abc4b2a76b9719d911017c592ae03f7c8"
VALUE = PREFIX + SECRET


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SECRET, f'"{PREFIX}" is missing in front.'),
        (f'"{SECRET}"', f'"{PREFIX}" is missing in front.'),
        (VALUE[1:], '"u" is missing in front.'),
        (VALUE[:-1], '"8" is missing at the end.'),
        (SECRET[:-2], 'in front. It is cut short: "c8"'),
        ("ucap-verification", "all that follows is missing"),
        (f"\u201c{VALUE}\u201d", "quotation marks"),
        (VALUE.capitalize(), "capital letters"),
        (f"{PREFIX} {SECRET}", "a space"),
        (f'{VALUE[:30]}" "{VALUE[30:]}', "quotation marks"),
        (f"{VALUE}\u200b", "invisible"),
        (PREFIX + VALUE, "twice"),
        (f"value: {VALUE}", "other text before it"),
        (f"{VALUE}.", "other text after it"),
        (f"ucap_verification:{SECRET}", "does not start with exactly"),
        (VALUE.replace("402", "4O2"), 'character 24, after "on=5d414": "0" comes next'),
        (VALUE.replace("402", "42"), "character 24"),
    ],
)
def test_a_near_miss_is_pointed_at(text, words):
    assert words in find_difference(text, VALUE).description


@pytest.mark.parametrize(
    "text", ["", "5", "v=spf1 -all", "verification", PREFIX + SECRET[::-1], f"{PREFIX}5d"]
)
def test_other_text_is_no_near_miss(text):
    assert find_difference(text, VALUE) is None
