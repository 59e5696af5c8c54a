from django.apps import AppConfig


class TenantsConfig(AppConfig):
    name = "apps.tenants"
    verbose_name = "Organisations"

    def ready(self) -> None:
        from apps.accounts import ties
        from apps.tenants import departures, recovery
        from apps.tenants.actions import organisations

        ties.mailbox_questioned.connect(recovery.doubt_about)
        ties.account_closing.connect(departures.leave_organisations)
        ties.address_changed.connect(organisations.follow_address)
