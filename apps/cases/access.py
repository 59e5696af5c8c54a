from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from apps.accounts.access import StaffCaller, StaffPermission
from apps.cases.models import Case, CaseSite
from apps.core.problems import NotFound, found
from apps.tenants.access import SiteCaller
from apps.tenants.reach import Reach


def visible_cases(caller: SiteCaller) -> QuerySet[Case]:
    """The tenant's own cases, while it owns every site in them. A case never passes to a new owner."""
    out_of_reach = CaseSite.objects.filter(case=OuterRef("pk")).exclude(Reach(caller).owned_now())
    return Case.objects.filter(~Exists(out_of_reach), tenant_id=caller.tenant_id)


def access_case(caller: SiteCaller, uuid: UUID) -> Case:
    case = Case.objects.filter(uuid=uuid, tenant_id=caller.tenant_id).first()
    keys = set(case.sites.values_list("site", flat=True)) if case else set()
    if case is None or caller.owned_among(keys) != keys:
        raise NotFound
    return case


def cases_for_staff(caller: StaffCaller) -> QuerySet[Case]:
    caller.require_permission(StaffPermission.READ)
    return Case.objects.all()


def access_case_as_staff(caller: StaffCaller, uuid: UUID) -> Case:
    return found(cases_for_staff(caller).filter(uuid=uuid).first())
