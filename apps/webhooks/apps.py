from django.apps import AppConfig
from django.db.models.signals import post_save


class WebhooksConfig(AppConfig):
    name = "apps.webhooks"

    def ready(self) -> None:
        from apps.tenants.models import Claim
        from apps.tenants.notices import announced
        from apps.webhooks import events, mail_choices

        announced.connect(mail_choices.choose_recipients)
        announced.connect(events.store_notice)
        post_save.connect(events.store_claim_change, Claim)
