from uuid import uuid4

import pytest
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import IntegrityError, connection, transaction
from django.forms import model_to_dict
from django.test import override_settings

from apps.core import hashing, startup
from apps.core.database import prepared
from apps.core.database.prepared import RowsBy, RowWithRelated
from apps.core.models import AppendOnly, AuditEntry
from apps.crawlers.models import FleetToken
from tests.portal import world
from tests.support.clients import ok


@pytest.mark.requirement("API-4")
def test_calls_and_changes_are_audited(owner):
    since = AuditEntry.objects.latest("pk").pk
    unknown = uuid4()
    owner.get(f"/requests/{unknown}")
    owner.get("/requests")
    owner.exclude()
    entries = AuditEntry.objects.filter(pk__gt=since, actor=f"token:{owner.token_uuid}").order_by("pk")
    assert [(entry.event, entry.detail["status"]) for entry in entries] == [
        ("api.call", 404),
        ("api.call", 200),
        ("exclusion.created", "pending"),
        ("api.call", 201),
    ]
    assert entries[0].subject == f"GET /ucap/v1/requests/{unknown}"
    assert (entries[0].address, entries[0].tenant) == ("127.0.0.1", world.claim_of(owner).get().tenant_id)


@pytest.mark.requirement("REC-5")
def test_the_database_refuses_to_change_history(owner, fleet, staff):
    fleet.crawl("https://example.org/", world.ago(days=40))
    world.run_command("sweep")
    case = owner.report(fleet.crawl("https://example.org/"))
    ok(staff.post(f"/cases/{case[-36:]}/notes", {"text": "note"}), 201)
    owner.exclude()
    guarded = [model for model in apps.get_models() if issubclass(model, AppendOnly)]
    assert {"Record", "Tombstone", "HistoryEntry", "AuditEntry"} <= {model.__name__ for model in guarded}
    for model in guarded:
        table, column = model._meta.db_table, model._meta.concrete_fields[-1].column
        statements = [f"UPDATE {table} SET {column} = {column}", f"DELETE FROM {table}"]
        for statement in statements + [f"TRUNCATE {table} CASCADE"] * (connection.vendor == "postgresql"):
            with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
                connection.cursor().execute(statement)


def test_the_secret_key_can_be_changed_without_losing_anything(owner, fleet, paused):
    request = fleet.crawl("https://example.org/?q=1")
    directory = owner.http.get("/.well-known/http-message-signatures-directory").json()
    old, new = settings.SECRET_KEY, "n" * 40
    try:
        hashing.get_hash_key.cache_clear()
        with override_settings(SECRET_KEY=new), pytest.raises(ImproperlyConfigured, match="UCAP_SECRET_KEY"):
            startup.prepare_database()
        with override_settings(SECRET_KEY=new, SECRET_KEY_FALLBACKS=[old]):
            world.run_command("reseal")
        hashing.get_hash_key.cache_clear()
        with override_settings(SECRET_KEY=new):
            assert owner.check({"request_uuid": request, "url": "/?q=1"})[0]["result"] == "verified"
            assert owner.http.get("/.well-known/http-message-signatures-directory").json() == directory
    finally:
        with override_settings(SECRET_KEY_FALLBACKS=[new]):
            world.run_command("reseal")


@pytest.mark.parametrize(
    ("name", "field"),
    [("tenants.Claim", "site"), ("tenants.SiteToken", "secret_hash"), ("records.Record", "request_uuid")],
)
@pytest.mark.parametrize("count", [1, 2])
def test_prepared_queries_give_what_the_orm_does(owner, outsider, fleet, monkeypatch, name, field, count):
    monkeypatch.setattr(prepared, "SHORT_LIST", 1)
    for _ in range(2):
        fleet.crawl("https://example.org/")
    model = apps.get_model(name)
    expected = list(model.objects.order_by(field).values()[:count])
    rows = sorted(RowsBy(model, field)([row[field] for row in expected]), key=lambda row: getattr(row, field))
    assert [{column: getattr(row, column) for column in expected[0]} for row in rows] == expected


def test_a_prepared_join_gives_what_the_orm_does(fleet):
    world.add_fleet("archive")
    find = RowWithRelated(FleetToken, "secret_hash", "crawler_class")
    for expected in FleetToken.objects.all():
        found = find(expected.secret_hash)
        assert model_to_dict(found) == model_to_dict(expected)
        assert model_to_dict(found.crawler_class) == model_to_dict(expected.crawler_class)
    assert find("unknown") is None


def test_migrations_match_the_models():
    assert "No changes" in world.run_command("makemigrations", "--check", "--dry-run")
