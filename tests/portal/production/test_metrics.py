import re
from datetime import timedelta

import httpx
import pytest
import yaml
from django.core.handlers.wsgi import WSGIHandler
from django.db import OperationalError
from django.test import override_settings
from django.utils import timezone

from apps.cases.models import Case
from apps.core.models import Mail
from apps.exclusions.models import Breach, Policy
from apps.webhooks.models import Webhook
from tests.portal import world
from tests.processes.deployment import DOCKER, samples
from tests.support.clients import refused
from tests.support.examples import DOCS
from tests.support.waiting import eventually

TOKEN = "m" * 32


@pytest.fixture
def node():
    with override_settings(UCAP_METRICS_TOKEN=TOKEN):
        transport = httpx.WSGITransport(WSGIHandler())
        yield httpx.Client(transport=transport, base_url="https://verify.bots.example.net")


def scrape(node):
    return samples(node.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).raise_for_status().text)


def gauges(node):
    return {" ".join([name, *labels.values()]): value for name, labels, value in scrape(node)}


def test_metrics_are_not_public(stranger, node):
    refused(stranger.http.get("/metrics"), 404, "not_found")
    for header in ("", "Bearer ", "Bearer None", f"Bearer {TOKEN[1:]}"):
        refused(node.get("/metrics", headers={"Authorization": header}), 401, "unauthenticated")


def test_callers_cannot_invent_labels(node):
    for number in range(3):
        node.request(f"PLANTED{number}", f"/planted{number}")
        node.get(f"/ucap/v1/requests/00000000-0000-4000-8000-00000000000{number}")
    calls = [(labels, n) for name, labels, n in scrape(node) if name == "ucap_http_requests_total"]
    assert "planted" not in str(calls).lower()
    route = "/ucap/v1/requests/<id:request_uuid>"
    assert ({"interface": "site_api", "route": route, "method": "GET", "status": "401"}, 3) in calls


@pytest.mark.requirement("API-9")
def test_gauges_show_what_is_stuck(node, owner, fleet, paused):
    hour_ago = timezone.now() - timedelta(hours=1)
    ages = [
        "ucap_ingest_lag_seconds",
        "ucap_oldest_pending_exclusion_seconds",
        "ucap_oldest_unsent_mail_seconds",
        "ucap_webhook_lag_seconds",
    ]
    assert max(gauges(node)[name] for name in ages) < 600

    fleet.instance().sync(unshipped_since=hour_ago.isoformat())
    owner.exclude()
    owner.report(record := fleet.crawl(owner.origin))
    world.update_policies(updated_at=hour_ago)
    Case.objects.update(due_at=hour_ago)
    webhook = Webhook.objects.create(
        tenant=world.claim_of(owner).get().tenant, topics=[], sealed_url=b"", secret=b""
    )
    webhook.deliveries.create(subject=record, data={}, due_at=hour_ago)
    Mail.objects.update(created_at=hour_ago)
    Breach.objects.create(policy=Policy.objects.get(), request_uuid=record, timestamp=hour_ago)
    found = gauges(node)
    assert [round(found[name] / 3600) for name in ages] == [1] * len(ages)
    counts = ["crawler_instances", "recent_breaches", "unreviewed_batches", "overdue_cases"]
    assert [found[f"ucap_{name}"] for name in counts] == [1] * len(counts)


def test_the_heartbeat_stops_with_the_work(node):
    eventually(lambda: gauges(node)["ucap_worker_heartbeat_age_seconds"] < 1, interval=0.2)
    with world.jobs_paused():
        eventually(
            lambda: gauges(node)["ucap_task_overdue_seconds apps.exclusions.tasks.propagate"] > 0.7,
            interval=0.2,
        )


def test_a_scrape_outlives_the_database(node):
    def fail(*arguments):
        raise OperationalError

    with world.connection.execute_wrapper(fail):
        assert gauges(node)["ucap_storage_up database"] == 0
    assert gauges(node)["ucap_storage_up database"] == 1


def test_the_alerts_and_the_manual_name_real_metrics(node):
    node.get("/bot")
    eventually(lambda: any("task_overdue" in name for name in gauges(node)), interval=0.2)
    real = {
        re.sub("_(bucket|count|sum)$", "", name)
        for name, _, _ in scrape(node)
        if not name.endswith("_created")
    }
    (group,) = yaml.safe_load((DOCKER / "prometheus/alerts.yaml").read_text())["groups"]
    assert (
        set(re.findall(r"(ucap_\w+?)(?:_bucket)?\b", str([rule["expr"] for rule in group["rules"]]))) <= real
    )
    assert (
        set(re.findall(r"`(ucap_\w+)`", (DOCS / "operators/monitoring.md").read_text())) - {"ucap_default"}
        == real
    )
