from django.apps import AppConfig


class TenantsConfig(AppConfig):
    name = "apps.tenants"
    verbose_name = "Organisations"

    def ready(self) -> None:
        from apps.accounts import signals
        from apps.tenants import recovery
        from apps.tenants.actions import organisations

        signals.mailbox_questioned.connect(recovery.describe_mailbox_risk)
        signals.account_closing.connect(organisations.leave_organisations)
        signals.address_changed.connect(organisations.update_contact_address)
