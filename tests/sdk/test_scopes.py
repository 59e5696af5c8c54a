import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ucap.scopes import PolicySet, Scope
from ucap.urls import parse_target

VECTORS = json.loads(Path(__file__).with_name("scope.json").read_text(encoding="utf-8"))

hosts = st.lists(st.sampled_from(["a", "b", "ab"]), min_size=1, max_size=3)
paths = st.lists(st.sampled_from(["a", "A", "ab", "a%2Fb"]), max_size=3)
places = st.tuples(hosts, st.sampled_from(["", ":8443"]), paths)
policies = st.tuples(st.sampled_from(["origin", "path_prefix", "domain"]), places)


def spell(host, port, path):
    return f"https://{'.'.join(host)}{port}", "/" + "/".join(path)


def covers_by_definition(kind, place, target):
    (host, _, path), (target_host, _, target_path) = place, target
    if kind == "domain":
        return target_host[-len(host) :] == host
    return place[:2] == target[:2] and (kind == "origin" or target_path[: len(path)] == path)


@pytest.mark.requirement("EXC-6")
@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["why"])
def test_the_vectors(vector):
    scope, target = Scope.parse(origin=vector["origin"], **vector["scope"]), parse_target(vector["url"])
    policy_set = PolicySet()
    policy_set.add(1, scope)
    assert scope.covers(target) == policy_set.covers(target) == vector["excluded"]


@pytest.mark.requirement("EXC-6")
@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.lists(policies, min_size=1, max_size=4), st.lists(st.tuples(st.booleans(), st.integers(0, 5))), places
)
def test_a_policy_set_agrees_with_the_definition(pool, changes, target):
    policy_set, live = PolicySet(), {}
    for add, number in changes:
        kind, place = pool[number % len(pool)]
        if add:
            policy_set.add(number, Scope.parse(kind, *spell(*place)))
            live[number] = kind, place
        else:
            policy_set.remove(number, Scope.parse(kind, *spell(*place)))
            live.pop(number, None)
    for probe in (target, *(place for _, place in pool)):
        expected = any(covers_by_definition(*policy, probe) for policy in live.values())
        assert policy_set.covers(parse_target("".join(spell(*probe)))) == expected


def test_no_policy_is_lost_as_the_set_grows():
    policy_set, origins = PolicySet(), [f"https://site{number}.example" for number in range(5000)]
    for number, origin in enumerate(origins):
        policy_set.add(number, Scope.parse(("origin", "domain", "path_prefix")[number % 3], origin, "/a/b"))
    assert all(policy_set.covers(parse_target(f"{origin}/a/b/c")) for origin in origins)
