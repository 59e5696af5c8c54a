from hypothesis import given, settings
from hypothesis import strategies as st

from apps.tenants import sites
from apps.tenants.models import Claim
from ucap.urls import parse_target

hosts = st.lists(st.sampled_from(["a", "a-b", "ab", "b"]), min_size=1, max_size=3).map(".".join)
urls = st.builds(
    "{}://{}{}/".format,
    st.sampled_from(["http", "https"]),
    hosts | st.sampled_from(["[::1]", "192.0.2.1"]),
    st.sampled_from(["", ":80", ":443", ":8443"]),
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(urls, hosts)
def test_keys_agree_with_host_names(url, domain):
    target = parse_target(url)
    key, outer = sites.origin_key(target.origin), sites.domain_key(domain)
    assert sites.origin_of(key) == target.origin
    beneath = target.host == domain or target.host.endswith(f".{domain}")
    assert sites.covers(outer, key) == (outer in sites.covering_keys(key)) == beneath


def test_a_domain_is_a_range_in_the_database(owner):
    claim = Claim.objects.get()
    inside = ["example.org", "a.example.org", "zz.a.example.org"]
    for host in [*inside[1:], "example-a.org", "examples.org", "example.org.uk", "a-example.org"]:
        Claim.objects.create(tenant=claim.tenant, site=sites.origin_key(f"https://{host}"))
    found = Claim.objects.filter(sites.within(sites.domain_key("example.org")))
    assert sorted(sites.host_of(claim.site) for claim in found) == sorted(inside)


def test_thousands_of_conditions_fit_in_a_query(owner):
    domains = [*(f"d{number}.example" for number in range(3000)), "example.org"]
    conditions = [sites.within(sites.domain_key(domain)) for domain in domains]
    assert Claim.objects.filter(sites.any_of(conditions)).count() == 1
    assert Claim.objects.filter(~sites.any_of(conditions)).count() == 0


def test_an_origin_has_a_www_variant_and_a_whole_domain_has_none():
    bare, www = sites.origin_key("https://example.org"), sites.origin_key("https://www.example.org")
    assert (sites.find_www_variant(bare), sites.find_www_variant(www)) == (www, bare)
    assert sites.find_www_variant(sites.domain_key("example.org")) is None
    assert sites.find_www_variant(sites.domain_key("www.example.org")) is None
