"""Registers core's system check and the steps that follow each migration."""

from django.apps import AppConfig
from django.core import checks
from django.db.models.signals import post_migrate


class CoreConfig(AppConfig):
    name = "apps.core"

    def ready(self) -> None:
        from apps.core import hashing, view_checks
        from apps.core.database import append_only

        checks.register(view_checks.check_drf_settings, "drf_settings")
        post_migrate.connect(append_only.install_triggers, sender=self)
        post_migrate.connect(hashing.create_key, sender=self)
