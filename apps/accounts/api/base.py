from apps.accounts.authentication import StaffAuthentication, StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core.api.base import Endpoint
from apps.core.rate_limits import MINUTE, Limit


class StaffEndpoint(Endpoint):
    authentication_classes = [StaffAuthentication]
    # Room for a script that closes a backlog.
    rate_limit = Limit("staff", 1200, MINUTE)
    permission = StaffPermission.READ
    caller: StaffCaller
