"""The app's configuration."""

from django.apps import AppConfig


class InboxConfig(AppConfig):
    name = "apps.inbox"

    def ready(self) -> None:
        from apps.cases.attachments import attachment_deleted
        from apps.core.mail.outbox import mail_abandoned
        from apps.inbox import signals

        mail_abandoned.connect(signals.record_abandoned_mail)
        attachment_deleted.connect(signals.erase_original_of_attachment)
