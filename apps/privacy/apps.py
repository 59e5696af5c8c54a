from django.apps import AppConfig
from django.db.models.signals import pre_save


class PrivacyConfig(AppConfig):
    name = "apps.privacy"

    def ready(self) -> None:
        from apps.cases.models import HistoryEntry
        from apps.privacy.actions import deletion
        from apps.tenants.models import HistoryRequest, Membership, SiteToken

        pre_save.connect(deletion.refuse_late_entry, HistoryEntry)
        pre_save.connect(deletion.refuse_late_request, HistoryRequest)
        for model in (Membership, SiteToken):
            pre_save.connect(deletion.refuse_late_access, model)
