"""`ucap enroll`, run again for a site that it has enrolled."""

import json

import pytest
from click.testing import CliRunner

from tests.support.clients import Client, ok, unpublish
from tests.support.waiting import eventually
from ucap.cli import main

pytestmark = pytest.mark.slow


@pytest.fixture
def ucap(stage, tmp_path):
    stage.authority.cert_pem.write_to_path(roots := tmp_path / "roots.pem")
    environment = {"UCAP_CONFIG_DIR": str(tmp_path), "UCAP_LOCAL": "1", "UCAP_CA_BUNDLE": str(roots)}
    runner = CliRunner(env=environment | {"UCAP_OPERATOR": stage.operator.origin})

    def run(command, exits=0):
        result = runner.invoke(main, command, catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result

    return run


@pytest.fixture
def enroll(ucap, stage, stranger, tmp_path):
    def enroll_site(host):
        """Returns the command, the authorization, and a client with the saved token."""
        command = f"enroll {host} --email admin@example.org"
        challenge = json.loads(ucap(f"{command} --json", exits=4).stdout)["challenge"]
        stage.dns.publish(challenge["name"], "TXT", challenge["value"])
        valid = json.loads(ucap(f"{command} --wait 60 --json").stdout)
        (token,) = json.loads(next(tmp_path.glob("operators/*.json")).read_text())["tokens"]
        return command, valid, Client(stranger.http, token["access_token"])

    return enroll_site


def test_enrolling_again_says_that_it_is_done_and_starts_nothing(ucap, enroll):
    for host in ("first.example", "joined.example"):
        command, valid, _ = enroll(host)
        for again in (command, f"enroll {host}", f"{command} --method dns"):
            assert f"already enrolled https://{host}" in ucap(again).stdout
        assert json.loads(ucap(f"{command} --json").stdout) == valid


def test_another_method_starts_a_new_proof_and_the_site_stays_enrolled(ucap, enroll):
    command, _, _ = enroll("switch.example")
    assert "/.well-known/" in ucap(f"{command} --method https", exits=4).stderr
    assert "new proof has not passed yet" in ucap(f"{command} --wait 0", exits=4).stdout


def test_a_wrong_proof_is_pointed_at(ucap, stage):
    command = "enroll cut.example --email admin@example.org --wait 0"
    challenge = json.loads(ucap(f"{command} --json", exits=4).stdout)["challenge"]
    stage.dns.publish(challenge["name"], "TXT", challenge["value"][:-4])
    advice = f'"{challenge["value"][-4:]}" is missing at the end'
    eventually(lambda: advice in ucap(command, exits=4).stderr, timeout=60, interval=1)


def test_a_missing_proof_is_named_and_a_new_one_is_started(ucap, enroll, stage):
    command, valid, owner = enroll("missing.example")
    unpublish(stage.dns, valid["challenge"])
    (claim,) = ok(owner.get("/origins"))["results"]
    ok(owner.post(f"/origins/{claim['origin_uuid']}/verify"), 202)
    eventually(lambda: ok(owner.get("/origins"))["results"][0]["health"] != "ok", timeout=60, interval=0.2)
    assert "cannot confirm the proof" in ucap(command, exits=4).stderr


@pytest.mark.parametrize("lost", ["token", "site"])
def test_an_enrollment_that_has_ended_is_not_called_done(ucap, enroll, lost):
    command, _, owner = enroll(f"lost-{lost}.example")
    if lost == "token":
        ucap("token revoke --yes")
    else:
        (claim,) = ok(owner.get("/origins"))["results"]
        ok(owner.delete(f"/origins/{claim['origin_uuid']}"), 204)
    assert "Not enrolled yet" in ucap(command, exits=4).stdout
