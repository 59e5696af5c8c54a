"""The app's configuration."""

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class CrawlersConfig(AppConfig):
    name = "apps.crawlers"

    def ready(self) -> None:
        from apps.crawlers import keyring

        post_migrate.connect(keyring.create_first_key, sender=self)
