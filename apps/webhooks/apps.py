"""The app's configuration."""

from django.apps import AppConfig
from django.db.models.signals import post_save


class WebhooksConfig(AppConfig):
    name = "apps.webhooks"

    def ready(self) -> None:
        from apps.accounts.events import staff_event_announced
        from apps.tenants.models import Claim
        from apps.tenants.signals import event_announced
        from apps.webhooks import signals

        event_announced.connect(signals.create_deliveries)
        staff_event_announced.connect(signals.create_staff_deliveries)
        post_save.connect(signals.create_claim_deliveries, Claim)
