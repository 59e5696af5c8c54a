from urllib.parse import quote

import pytest

from tests.portal.visitors import Visitor, member_of, staff_member

ODD = ["a\0b", "9" * 5000, "/\u202e\u0130\u00b2\U0001f600@xn--.\u3002", "/\r\nLocation: //evil.example"]


@pytest.mark.usefixtures("clock")
def test_odd_values_crash_no_page(owner):
    stranger, boss, lead = Visitor(), member_of(owner), staff_member()
    for visitor, path, names in (
        (stranger, "/account/login/", "next email password"),
        (stranger, "/account/signup/", "next email"),
        (stranger, "/account/staff-link", "token"),
        (boss, "/account/email/confirm", "token"),
        (boss, "sites/new", "origin"),
        (boss, "", "q cursor"),
        (boss, f"sites/{owner.claim_uuid}/history", "since reason"),
        (boss, "settings/tokens/new", "name sites networks days once form"),
        (lead, "people", "account"),
        (lead, "ownership/organisations", "q"),
    ):
        for value in ODD:
            url = f"{path}?{'&'.join(f'{name}={quote(value)}' for name in names.split())}"
            assert visitor.get(url).status < 500, url[:100]
            assert visitor.post(url, **dict.fromkeys(names.split(), value)).status < 500, url[:100]
