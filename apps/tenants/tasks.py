from uuid import UUID

from celery import shared_task
from django.utils import timezone

from apps.core.background import enqueue, periodic
from apps.tenants.actions import enrollment
from apps.tenants.models import Authorization


@shared_task
def check_authorization(uuid: str) -> None:
    enrollment.check_authorization(UUID(uuid))


@periodic(seconds=5)
def check_due_authorizations() -> None:
    for uuid in Authorization.objects.filter(next_check_at__lte=timezone.now()).values_list("pk", flat=True):
        enqueue(check_authorization, str(uuid))
