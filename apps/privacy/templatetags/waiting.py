"""The numbers of decisions that wait for staff, for their navigation."""

from django import template

from apps.privacy.models import RedactionRequest
from apps.tenants.models import Decision, Dispute, DisputeStatus, HistoryRequest

register = template.Library()


@register.simple_tag
def count_waiting_decisions() -> dict[str, int]:
    """Count what waits under "Ownership" (disputes, and requests for earlier records) and "Redactions"."""
    disputes = Dispute.objects.filter(status=DisputeStatus.WITH_STAFF).count()
    return {
        "ownership": disputes + HistoryRequest.objects.filter(status=Decision.PENDING).count(),
        "redactions": RedactionRequest.objects.filter(status=Decision.PENDING).count(),
    }
