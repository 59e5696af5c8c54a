from django.apps import AppConfig
from django.db.models.signals import post_migrate


class CoreConfig(AppConfig):
    name = "apps.core"

    def ready(self) -> None:
        from apps.core import hashing
        from apps.core.database import append_only

        post_migrate.connect(append_only.install_triggers, sender=self)
        post_migrate.connect(hashing.create_key, sender=self)
