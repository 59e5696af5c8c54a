"""The app's configuration."""

from django.apps import AppConfig


class TransparencyConfig(AppConfig):
    name = "apps.transparency"

    def ready(self) -> None:
        from apps.records.arrivals import records_counted
        from apps.transparency import totals

        records_counted.connect(totals.add_requests)
