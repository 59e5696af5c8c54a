from django.apps import AppConfig


class TenantsConfig(AppConfig):
    name = "apps.tenants"
    verbose_name = "Organisations"

    def ready(self) -> None:
        from apps.accounts import signals
        from apps.tenants import departures, recovery
        from apps.tenants.actions import organisations

        signals.mailbox_questioned.connect(recovery.doubt_about)
        signals.account_closing.connect(departures.leave_organisations)
        signals.address_changed.connect(organisations.follow_address)
