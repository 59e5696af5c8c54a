"""The base class of the staff API's endpoints."""

from apps.accounts.authentication import StaffAuthentication, StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core.api.base import Endpoint
from apps.core.rate_limits import MINUTE, Limit


class StaffEndpoint(Endpoint):
    """An endpoint that needs a staff token. Any role may call it unless `permission` is narrowed."""

    authentication_classes = [StaffAuthentication]
    # High enough for a script that closes a backlog of cases.
    rate_limit = Limit("staff", 1200, MINUTE)
    permission = StaffPermission.READ
    caller: StaffCaller
