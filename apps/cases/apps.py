"""The app's configuration."""

from django.apps import AppConfig
from django.db.models.signals import post_save


class CasesConfig(AppConfig):
    name = "apps.cases"

    def ready(self) -> None:
        from apps.cases import signals
        from apps.cases.models import HistoryEntry

        post_save.connect(signals.announce_entry, HistoryEntry)
