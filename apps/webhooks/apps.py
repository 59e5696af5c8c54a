from django.apps import AppConfig
from django.db.models.signals import post_save


class WebhooksConfig(AppConfig):
    name = "apps.webhooks"

    def ready(self) -> None:
        from apps.tenants.models import Claim
        from apps.tenants.notices import announced
        from apps.webhooks import mail_choices, signals

        announced.connect(mail_choices.choose_recipients)
        announced.connect(signals.store_notice)
        post_save.connect(signals.store_claim_change, Claim)
