# ruff: noqa: E402
"""`python -m benchmarks.pages.populate TENANTS`, with a portal's settings. Prints what a tour needs."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from uuid import uuid4

import django

django.setup()

import msgspec
from django.apps import apps
from django.conf import settings
from django.db import connection, models
from django.test import Client
from django.urls import get_resolver
from django.utils import timezone

from apps.accounts.events import StaffEventType
from apps.accounts.models import User
from apps.accounts.sessions import SECOND_FACTOR_AT
from apps.cases.models import Case
from apps.core.models import AuditEntry
from apps.exclusions.models import Policy
from apps.incidents.models import Incident
from apps.records import rollups
from apps.records.models import QueuedBatch, Record, Rollup
from apps.tenants.models import Claim, Membership, Tenant
from apps.transparency.models import PublishedReport
from apps.webhooks.models import Webhook
from benchmarks import crawl
from benchmarks.pages import copies, large_items

BUSY = "org.example./"


def main(tenants: int) -> dict:
    busy, wide, ordinary = (Claim.objects.get(site=f"org.{name}./") for name in ("example", "shop0", "site0"))
    browsers = {"busy": _browser(_owner(busy)), "wide": _browser(_owner(wide))}
    browsers["staff"] = _browser(staff := User.objects.get(email="lead@bots.example.net"))
    _use_forms(browsers["busy"], browsers["staff"], busy)

    named = large_items.make(tenants, busy, staff)

    everything = copies.with_dependants(
        Tenant.objects.filter(pk=ordinary.tenant_id),
        User.objects.filter(pk=_owner(ordinary).pk),
        AuditEntry.objects.filter(tenant=ordinary.tenant_id),
    )
    samples = _samples(leave_out=everything)
    copies.multiply(everything, tenants)
    _widen(wide)
    _hand_over(busy, f"'{BUSY}'", "0[0-1]")
    _hand_over(wide, f"'org.shop' || abs(hashtext(site) % {crawl.MANY_DOMAINS}) || './'", "0[2-3]")
    _roll_up(tenants)
    yesterday = timezone.now().date() - timedelta(days=1)
    period = {"first_day": yesterday - timedelta(days=364), "last_day": yesterday}
    browsers["staff"].post("/staff/dashboard/transparency", period)
    samples["publishedreport"] = list(PublishedReport.objects.values_list("pk", flat=True))

    samples["wide"] = [
        wide.pk,
        *(Case.objects.filter(tenant=wide.tenant_id).values_list("pk", flat=True)[:1]),
    ]
    samples["wide"] += Policy.objects.filter(author=wide.tenant_id).values_list("uuid", flat=True)[:1]
    counted = {"tenants": Tenant, "cases": Case, "exclusions": Policy, "audit entries": AuditEntry}
    return {
        "routes": list(_routes(get_resolver().url_patterns)),
        "cookies": {
            name: f"{settings.SESSION_COOKIE_NAME}={each.session.session_key}"
            for name, each in browsers.items()
        },
        "organisations": {"busy": busy.tenant_id, "wide": wide.tenant_id},
        "samples": samples,
        "named": named,
        "typed": {
            "job": Record.objects.filter(site=BUSY).latest("timestamp").job,
            "incident": Incident.objects.values_list("pk", flat=True).first(),
        },
        "rows": {name: model.objects.count() for name, model in counted.items()},
    }


def _owner(claim: Claim) -> User:
    user = User.objects.create(email=f"owner@{claim.tenant.first_domain}")
    Membership.objects.create(tenant=claim.tenant, user=user, role="owner")
    return user


def _browser(user: User) -> Client:
    browser = Client(HTTP_HOST=settings.UCAP_BASE_URL.partition("://")[2])
    browser.force_login(user)
    session = browser.session
    session[SECOND_FACTOR_AT] = timezone.now().timestamp()
    session.save()
    return browser


def _use_forms(owner: Client, staff: Client, busy: Claim) -> None:
    """What the API cannot make. If a form refuses, its pages are listed as not timed."""
    home, case = f"/o/{busy.tenant_id}/", Case.objects.get(tenant=busy.tenant_id)
    job = case.records.first().job
    owner.post(f"{home}settings/members/invite", {"email": "new@example.org", "role": "member"})
    owner.post(f"{home}log-checks", {"text": "\n".join(case.request_uuids)})
    block = {"scope": "origin", "site": "example.org", "crawler_class": "search", "reason": "Too fast."}
    staff.post("/staff/blocks/new", block | {"case": case.pk})
    staff.post("/staff/cases/canned-replies/new", {"title": "Thanks", "text": "Thank you.", "revision": 0})
    staff.post("/staff/incidents/new", {"title": "A bad deploy", "job": job})
    hook = {"url": Webhook.objects.get().url, "format": "json", "topics": StaffEventType.values}
    staff.post("/staff/webhooks/new", hook)


def _samples(leave_out: copies.Rows) -> dict[str, list]:
    """The first few ids of each kind, to try in the routes that take one."""
    return {
        model._meta.model_name: list(
            model.objects.exclude(pk__in=leave_out.get(model, ())).values_list("uuid", flat=True)[:4]
        )
        for model in apps.get_models()
        if any(isinstance(field, models.UUIDField) and field.name == "uuid" for field in model._meta.fields)
    }


def _widen(claim: Claim) -> None:
    Claim.objects.filter(pk=claim.pk).update(site="org.shop0.")
    row = Claim.objects.values().get(pk=claim.pk)
    Claim.objects.bulk_create(
        Claim(**row | {"uuid": uuid4(), "site": f"org.shop{number}."})
        for number in range(1, crawl.MANY_DOMAINS)
    )


def _hand_over(claim: Claim, site: str, beginning: str) -> None:
    """The cases and exclusions whose ids begin so: nearly one in a hundred."""
    tenant = claim.tenant_id
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE cases_case SET tenant_id = '{tenant}' WHERE uuid::text ~ '^{beginning}' "
            "AND tenant_id IN (SELECT uuid FROM tenants_tenant WHERE first_domain ~ '^site');"
            f"UPDATE cases_casesite SET site = {site} "
            f"WHERE case_id IN (SELECT uuid FROM cases_case WHERE tenant_id = '{tenant}');"
            f"UPDATE exclusions_policy SET author_id = '{tenant}', site = {site}, path = '/' || id "
            f"WHERE uuid::text ~ '^{beginning}' AND site ~ '^org.site'"
        )


def _roll_up(tenants: int) -> None:
    """True for the origins whose traffic is shown. The others, which are as busy as the shops, get copies."""
    QueuedBatch.objects.all().delete()
    Rollup.objects.all().delete()
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM records_jobrollup; SET work_mem = '128MB'")
        for day in crawl.days():
            table = f"records_record_{day:%Y%m%d}"
            shown = f"{table} WHERE site < 'org.site'"
            counts: dict[str, rollups.Counts] = defaultdict(lambda: defaultdict(lambda: [0] * 24))
            cursor.execute(
                "SELECT site, crawler_class, status, extract(hour FROM timestamp)::int, count(*) "
                f"FROM {shown} GROUP BY 1, 2, 3, 4"
            )
            for site, name, status, hour, requests in cursor.fetchall():
                counts[site][name, rollups.classify_status(status)][hour] += requests
            cursor.execute(f"SELECT site, string_agg(path, ' ') FROM {shown} GROUP BY 1")
            rows = []
            for site, paths in cursor.fetchall():
                (top := rollups.TopPaths()).add(paths.split())
                encoded = {
                    "counts": msgspec.msgpack.encode(counts[site]),
                    "paths": msgspec.msgpack.encode(top),
                }
                rows.append(Rollup(site=site, day=day, **encoded))
            Rollup.objects.bulk_create(rows)
            cursor.execute(
                "INSERT INTO records_jobrollup (job, day, site, requests, first, last) "
                f"SELECT job, '{day}', site, count(*), min(timestamp), max(timestamp) "
                f"FROM {table} GROUP BY 1, 3"
            )
        cursor.execute(
            "INSERT INTO records_rollup (site, day, counts, paths) "
            f"SELECT 'org.site' || n || './', day, counts, paths FROM generate_series(1, {tenants}) n "
            f"JOIN records_rollup ON site = 'org.shop' || n % {crawl.MANY_DOMAINS} || './'"
        )


def _routes(patterns: list, above: str = "") -> Iterator[str]:
    for each in patterns:
        route = above + str(each.pattern)
        if hasattr(each, "url_patterns"):
            yield from _routes(each.url_patterns, route)
        elif not hasattr(each.callback, "view_class") or hasattr(each.callback.view_class, "get"):
            yield route


if __name__ == "__main__":
    print(json.dumps(main(int(sys.argv[1])), default=str))
