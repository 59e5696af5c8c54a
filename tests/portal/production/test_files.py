import re
import tomllib

from tests.processes.deployment import DOCKER, compose_services, documented_settings
from tests.support.examples import DOCS


def test_every_setting_is_in_the_manual_and_no_other():
    source = "".join(file.read_text() for file in (DOCS.parent / "ucap_portal/settings").glob("*.py"))
    table = (DOCS / "operators/settings.md").read_text().partition("## Settings")[2].partition("\n## ")[0]
    documented = set(re.findall(r"`(UCAP_\w+)`", "".join(re.findall(r"^\|.*?\|", table, re.MULTILINE))))
    assert documented == set(re.findall(r'setting\(\s*"(UCAP_\w+)"', source))


def test_compose_has_no_default_secret_and_publishes_only_the_proxy(tmp_path):
    assert not re.search(r"\$\{\w+(?!:\?)\b", (DOCKER / "compose.yaml").read_text())
    first, second = (compose_services(documented_settings(tmp_path)) for _ in range(2))
    for name, service in first.items():
        assert ("ports" in service) == (name == "proxy")
        assert service["healthcheck"]["test"]
        for setting, value in service.get("environment", {}).items():
            if re.search("KEY|PASSWORD|AUTH|DATABASE|REDIS", setting):
                assert value != second[name]["environment"][setting]


def test_the_image_drops_root_and_gets_all_that_the_wheel_needs():
    assert re.findall(r"^USER (.*)", (DOCKER / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]
    copied = set(re.findall(r"^!(.*)", (DOCKER / "Dockerfile.dockerignore").read_text(), re.MULTILINE))
    project = tomllib.loads((DOCKER.parent / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = [project["project"]["readme"], *wheel["packages"], *wheel["force-include"]]
    assert {path.split("/")[0] for path in needed} <= copied
