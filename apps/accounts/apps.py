"""The app's configuration."""

from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "apps.accounts"

    def ready(self) -> None:
        from apps.accounts import hooks

        # This is not a system check, because the portal's commands and server do not run those.
        hooks.check_settings()
