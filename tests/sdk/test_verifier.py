from base64 import b64encode
from unittest.mock import patch
from urllib.parse import parse_qsl

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.examples import DOCS
from ucap import Outcome, Reason, Verifier
from ucap.keys import PrivateKey
from ucap.origin.replay import RecentKeys
from ucap.signer import Signer
from ucap.wire import AgentForm

KEY, NOW = PrivateKey(bytes(32)), 1_800_000_000
OPERATOR, URL = "https://bots.example.net", "https://example.org/a%40b?q=1"
ID = "550e8400-e29b-41d4-a716-446655440000"
PARAMETERS = f';tag="web-bot-auth";expires={NOW + 3600};keyid="{KEY.key_id}";created={NOW}'
VALUES = {
    '"@method"': "GET",
    '"@authority"': "example.org",
    '"@target-uri"': URL,
    '"@scheme"': "https",
    '"@request-target"': "/a%40b?q=1",
    '"@path"': "/a%40b",
    '"@query"': "?q=1",
    '"@query-param";name="q"': "1",
    '"@query-param";name="fa%C3%A7ade%22%3A%20"': "with%20plus%0Aline",
    '"crawler-request-id"': ID,
    '"signature-agent"': f'"{OPERATOR}"',
    '"signature-agent";key="g"': f'"{OPERATOR}"',
}
UCAP = ['"@method"', '"@authority"', '"@target-uri"', '"crawler-request-id"', '"signature-agent"']


@pytest.fixture(autouse=True, scope="module")
def _no_fetching():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ucap.origin.directories.Directories.key", lambda *arguments: None)
        yield


def verify(headers, method="GET", url=URL, now=NOW, jwk=KEY.public_jwk):
    return Verifier(directories={OPERATOR: {"keys": [jwk]}}, clock=lambda: now).verify(method, url, headers)


def ours(form=AgentForm.DICTIONARY, request_id=ID, operator=OPERATOR):
    return Signer(KEY, operator, form).sign("GET", URL, request_id, NOW, NOW + 60)


def theirs(components, agent=f'"{OPERATOR}"', parameters=PARAMETERS, label="x"):
    """Headers as another signer would make them."""
    signature_input = f"({' '.join(components)}){parameters}"
    base = "".join(f"{name}: {VALUES.get(name)}\n" for name in components)
    signature = b64encode(KEY.sign(f'{base}"@signature-params": {signature_input}'.encode())).decode()
    return {
        "Signature-Agent": agent,
        "Signature-Input": f"{label}={signature_input}",
        "Signature": f"{label}=:{signature}:",
        "Crawler-Request-ID": ID,
    }


@pytest.mark.parametrize("form", AgentForm)
def test_our_signature_verifies_however_the_headers_are_given(form):
    headers = ours(form)
    for given_as in (
        headers,
        [(name.lower().encode(), f" {value}".encode()) for name, value in headers.items()],
    ):
        result = verify(given_as, url="HTTPS://Example.ORG:443/a%40b?q=1")
        assert (result.outcome, result.reason) == ("verified", None)
        assert (result.operator, result.request_uuid) == (OPERATOR, ID)


@pytest.mark.requirement("SIG-3", "SIG-5")
@pytest.mark.parametrize("form", AgentForm)
@pytest.mark.parametrize(
    ("headers", "request_line"),
    [
        ({}, {"method": "POST"}),
        ({}, {"url": "https://example.com/a%40b?q=1"}),
        ({}, {"url": "http://example.org/a%40b?q=1"}),
        ({}, {"url": "https://example.org/a@b?q=1"}),
        ({}, {"url": "https://example.org/a%40b?q=2"}),
        ({"Crawler-Request-ID": ID.replace("5", "6")}, {}),
        ({"Signature": "sig1=:AAAA:"}, {}),
    ],
)
def test_a_changed_request_is_invalid(form, headers, request_line):
    result = verify(ours(form) | headers, **request_line)
    assert (result.outcome, result.reason) == (Outcome.INVALID, Reason.BAD_SIGNATURE)
    assert (result.operator, result.request_uuid) == (None, None)


@pytest.mark.requirement("SIG-5")
@pytest.mark.parametrize(
    ("age", "reason"), [(-31, Reason.NOT_YET_VALID), (-30, None), (90, None), (91, Reason.EXPIRED)]
)
def test_the_time_window(age, reason):
    assert verify(ours(), now=NOW + age).reason is reason


@pytest.mark.requirement("SIG-5")
def test_a_key_counts_only_for_the_operator_that_publishes_it():
    for result in (
        verify(ours(operator="https://other.invalid")),
        verify(ours(), jwk=PrivateKey.generate().public_jwk),
    ):
        assert (result.outcome, result.reason, result.operator) == (
            Outcome.UNVERIFIED,
            Reason.UNKNOWN_KEY,
            None,
        )


@pytest.mark.requirement("SIG-5")
@pytest.mark.parametrize(
    "headers",
    [
        {"User-Agent": "ExampleBot", "Crawler-Request-ID": ID, "Signature-Agent": f'"{OPERATOR}"'},
        {"Signature": 'keyId="an older scheme"'},
        theirs(UCAP, parameters=PARAMETERS.replace("web-bot-auth", "other")),
    ],
)
def test_without_a_web_bot_auth_signature_nothing_is_believed(headers):
    result = verify(headers)
    assert (result.outcome, result.operator, result.request_uuid) == (Outcome.UNSIGNED, None, None)


@pytest.mark.requirement("SIG-4")
@pytest.mark.parametrize("request_id", [ID.upper(), ID.replace("-4", "-1"), f"{ID}, {ID}", ID[:-1], ""])
def test_a_malformed_id_is_refused_even_when_signed(request_id):
    assert verify(ours(request_id=request_id)).reason is Reason.MALFORMED_REQUEST_ID


@pytest.mark.requirement("SIG-4")
def test_a_repeated_id_is_refused():
    assert verify([*ours().items(), ("crawler-request-id", ID)]).reason is Reason.MALFORMED_REQUEST_ID


@pytest.mark.requirement("SIG-5")
@pytest.mark.parametrize("omitted", UCAP[:4])
def test_there_is_no_id_unless_all_that_ucap_requires_is_covered(omitted):
    result = verify(theirs([name for name in UCAP if name != omitted]))
    assert (result.outcome, result.operator, result.request_uuid) == (Outcome.VERIFIED, OPERATOR, None)


@pytest.mark.parametrize(
    "headers",
    [
        theirs(['"@authority"', '"@method"', '"@path"', '"signature-agent"']),
        theirs(
            [
                '"@authority"',
                '"@scheme"',
                '"@query-param";name="q"',
                '"@query"',
                '"@request-target"',
                '"signature-agent"',
            ]
        ),
        theirs(['"@authority"', '"signature-agent";key="g"'], f'x="https://other.invalid", g="{OPERATOR}"'),
        theirs(UCAP, parameters=PARAMETERS.replace(str(NOW + 3600), str(NOW + 90 * 86400)) + ';nonce="n"'),
    ],
)
def test_what_other_signers_send(headers):
    assert verify(headers).operator == OPERATOR


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        (theirs([]), Reason.TARGET_NOT_COVERED),
        (theirs(['"@method"', '"signature-agent"']), Reason.TARGET_NOT_COVERED),
        (theirs(UCAP[:4]), Reason.AGENT_NOT_COVERED),
        (theirs([*UCAP[:4], '"signature-agent";key="g"'], f'x="{OPERATOR}"'), Reason.AGENT_NOT_COVERED),
        (theirs(UCAP[:4], agent=""), Reason.NO_AGENT),
        (theirs([*UCAP, '"@method"']), Reason.MALFORMED_SIGNATURE),
        (theirs([*UCAP, '"absent"']), Reason.BAD_COMPONENT),
        (theirs([*UCAP, '"@status"']), Reason.BAD_COMPONENT),
        (theirs([*UCAP, '"note"']) | {"Note": "a\nb"}, Reason.BAD_COMPONENT),
        (theirs([*UCAP, '"@query-param";name="absent"']), Reason.BAD_COMPONENT),
        (theirs([*UCAP, '"crawler-request-id";bs']), Reason.UNSUPPORTED),
        (theirs(UCAP, parameters=PARAMETERS + ';alg="rsa-pss-sha512"'), Reason.WRONG_ALGORITHM),
        (
            theirs(UCAP, parameters=PARAMETERS.replace(str(NOW + 3600), str(NOW - 1))),
            Reason.MALFORMED_SIGNATURE,
        ),
        (theirs(UCAP, parameters=PARAMETERS + ';alg="hmac-sha256"'), Reason.UNSUPPORTED),
        (theirs(UCAP, f'x="{OPERATOR}/keys";type=other'), Reason.UNSUPPORTED),
        (theirs(UCAP, parameters=PARAMETERS.replace("expires", "other")), Reason.MALFORMED_SIGNATURE),
        (theirs(UCAP, OPERATOR), Reason.MALFORMED_AGENT),
        (theirs(UCAP, '"http://bots.example.net"'), Reason.MALFORMED_AGENT),
        (theirs(UCAP, f'"{OPERATOR}/path"'), Reason.MALFORMED_AGENT),
        (theirs(UCAP) | {"Signature": "y=:AAAA:"}, Reason.MALFORMED_SIGNATURE),
        (theirs(UCAP) | {"Signature-Input": "x=("}, Reason.MALFORMED_SIGNATURE),
        (theirs(UCAP, parameters=f'{PARAMETERS};nonce="{"n" * 9000}"'), Reason.MALFORMED_SIGNATURE),
    ],
)
def test_each_fault_has_its_reason(headers, reason):
    assert verify(headers).reason is reason


def test_a_url_that_is_only_a_path_is_named_as_the_fault():
    assert verify(ours(), url="/a%40b?q=1").reason is Reason.MALFORMED_URL


def test_a_good_signature_is_found_beside_a_bad_one():
    bad = theirs([], label="first")
    assert verify(
        [*((name, bad[name]) for name in ("Signature", "Signature-Input")), *ours().items()]
    ).request_uuid


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ({"kid": "short", "alg": "EdDSA", "extra": [1]}, None),
        ({"kid": None}, None),
        ({"nbf": (NOW - 100) * 1000, "exp": NOW + 100}, None),
        ({"nbf": NOW + 100}, Reason.KEY_NOT_CURRENT),
        ({"exp": NOW - 100}, Reason.KEY_NOT_CURRENT),
        ({"use": "enc"}, Reason.UNKNOWN_KEY),
        ({"x": "AAAA"}, Reason.UNKNOWN_KEY),
    ],
)
def test_keys_as_directories_publish_them(members, reason):
    assert verify(ours(), jwk=KEY.public_jwk | members).reason is reason


def test_a_keyid_may_be_the_directorys_own_label():
    headers = theirs(UCAP, parameters=PARAMETERS.replace(KEY.key_id, "short"))
    assert verify(headers, jwk=KEY.public_jwk | {"kid": "short"}).request_uuid == ID


FRAGMENTS = st.sampled_from(
    [
        *'()";=,:@%?*-. \\\n1é',
        "?1",
        "@1",
        '%"a"',
        "1.5",
        "()",
        ";key",
        ";name",
        ";alg",
        ";nonce",
        '"@query-param"',
        "=cimd",
        ";tag",
        ";type",
        ", b",
    ]
)


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.sampled_from(AgentForm), st.sampled_from(list(ours())), st.data())
def test_damaged_headers_never_raise_and_never_name_another_id(form, name, data):
    headers = ours(form)
    start = data.draw(st.integers(0, len(headers[name])))
    end = start + data.draw(st.integers(0, 40))
    headers[name] = (
        headers[name][:start] + "".join(data.draw(st.lists(FRAGMENTS, max_size=4))) + headers[name][end:]
    )
    result = verify(headers)
    assert (result.operator, result.request_uuid) in ((OPERATOR, ID), (None, None))
    assert (result.outcome is Outcome.VERIFIED) == (result.reason is None)


def test_a_query_parameter_is_covered_in_one_spelling_and_only_if_single():
    headers = theirs(['"@authority"', '"@query-param";name="fa%C3%A7ade%22%3A%20"', '"signature-agent"'])
    pair = "fa%c3%a7ade%22%3A+=with+plus%0aline"
    assert verify(headers, url=f"https://example.org/?other=1&{pair}").operator == OPERATOR
    assert verify(headers, url=f"https://example.org/?{pair}&{pair}").reason is Reason.BAD_COMPONENT


def test_the_query_is_parsed_once_however_many_parameters_are_covered():
    covered = {f'"@query-param";name="p{number}"': str(number) for number in range(60)}
    url = "https://example.org/?" + "&".join(f"p{number}={number}" for number in range(60))
    with patch.dict(VALUES, covered), patch("ucap.origin.message.parse_qsl", wraps=parse_qsl) as parse:
        result = verify(theirs(['"@authority"', '"signature-agent"', *covered]), url=url)
    assert (result.operator, parse.call_count) == (OPERATOR, 1)


def remembering(**options):
    keys = {"keys": [KEY.public_jwk]}
    return Verifier(directories={OPERATOR: keys, "https://other.example": keys}, clock=lambda: NOW, **options)


@pytest.mark.requirement("SIG-7")
def test_an_id_verifies_once_for_each_operator_and_a_forgery_does_not_use_it_up():
    verifier = remembering()
    assert verifier.verify("POST", URL, ours()).reason is Reason.BAD_SIGNATURE
    assert verifier.verify("GET", URL, ours(operator="https://other.example")).request_uuid == ID
    assert verifier.verify("GET", URL, ours()).request_uuid == ID
    for again in (ours(), ours(AgentForm.STRING)):
        result = verifier.verify("GET", URL, again)
        assert (result.outcome, result.reason, result.operator) == ("invalid", "replayed", None)


@pytest.mark.parametrize(
    ("nonce", "life", "reason"),
    [(';nonce="n"', 3600, "replayed"), (';nonce="n"', 90 * 86400, None), ("", 3600, None)],
)
def test_a_nonce_works_once_unless_the_signature_is_static(nonce, life, reason):
    parameters = PARAMETERS.replace(str(NOW + 3600), str(NOW + life)) + nonce
    verifier, headers = remembering(), theirs(['"@authority"', '"signature-agent"'], parameters=parameters)
    assert [verifier.verify("GET", URL, headers).reason for _ in range(2)] == [None, reason]


def test_replay_detection_can_be_shared_turned_off_or_fail():
    asked = []
    shared = remembering(detect_replays=lambda mark, seconds: asked.append(seconds))
    assert (shared.verify("GET", URL, ours()).reason, asked) == (Reason.REPLAYED, [91])
    off = remembering(detect_replays=False)
    assert off.verify("GET", URL, ours()).request_uuid == off.verify("GET", URL, ours()).request_uuid == ID
    failed = remembering(detect_replays=lambda mark, seconds: 1 / 0).verify("GET", URL, ours())
    assert (failed.outcome, failed.reason) == ("unverified", "replay_unchecked")


def test_the_memory_of_ids_is_bounded():
    keys = RecentKeys(2)
    assert [keys.add(key) for key in "abacab"] == [True, True, False, True, True, True]


def test_each_of_several_signatures_has_its_own_result():
    agents = f'g="{OPERATOR}", b="https://other.example"'
    inner = theirs([*UCAP[:4], '"signature-agent";key="g"'], agents, label="g")
    twin = theirs([*UCAP[:4], '"signature-agent";key="g"'], agents, label="twin")
    chained = {
        '"signature-agent";key="b"': '"https://other.example"',
        '"signature-input";key="g"': inner["Signature-Input"].removeprefix("g="),
        '"signature";key="g"': inner["Signature"].removeprefix("g="),
    }
    with patch.dict(VALUES, chained):
        outer = theirs([*UCAP[:4], '"signature-agent";key="g"', *chained], agents, label="b")
    more = [(name, other[name]) for other in (twin, outer) for name in ("Signature", "Signature-Input")]
    results = remembering().verify_all("GET", URL, [*inner.items(), *more])
    assert [result.operator for result in results] == [OPERATOR, OPERATOR, "https://other.example"]


FORWARDED = {"X-Forwarded-Proto": "http, https", "X-Forwarded-Host": "example.org"}
PROXIES = {"trusted_proxies": ["10.0.0.0/8"]}


@pytest.mark.parametrize(
    ("options", "base", "headers", "peer", "verified"),
    [
        ({}, "http://example.org", FORWARDED, "10.0.0.1", False),
        (PROXIES, "http://backend:8000", FORWARDED, "10.0.0.1", True),
        (PROXIES, "http://backend:8000", FORWARDED, "::ffff:10.0.0.1", True),
        (PROXIES, "http://backend:8000", FORWARDED, "192.0.2.1", False),
        (PROXIES, "http://backend:8000", FORWARDED, "unix:", False),
        ({"public_origin": "https://Example.org:443/"}, "http://backend:8000", {}, None, True),
        ({"public_origin": "https://example.org"}, "", {}, None, True),
        (
            {"public_origin": "https://example.org", **PROXIES},
            "",
            {"X-Forwarded-Proto": "http"},
            "10.0.0.1",
            True,
        ),
        (
            {"public_origin": ["https://a.example", "https://example.org"]},
            "http://example.org",
            {},
            None,
            True,
        ),
        ({"public_origin": "https://ours.example"}, "https://example.org", FORWARDED, None, False),
    ],
)
def test_the_public_url_behind_a_proxy(options, base, headers, peer, verified):
    result = remembering(**options).verify("GET", f"{base}/a%40b?q=1", ours() | headers, peer=peer)
    assert result.reason is (None if verified else Reason.BAD_SIGNATURE)


def test_the_docs_explain_every_reason():
    assert [reason for reason in Reason if f"`{reason}`" not in (DOCS / "api/verifying.md").read_text()] == []


def test_a_token_is_never_taken_for_the_string_of_its_letters():
    for note in ('"a"', "a", "1", "1.0", "?0", "0", '"a"'):
        assert verify(theirs(UCAP, parameters=f"{PARAMETERS};note={note};flag")).request_uuid == ID
