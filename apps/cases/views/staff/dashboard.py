from typing import Any

from apps.accounts.pages import StaffPage
from apps.cases.statistics import DashboardStatistics

PERIODS = {"7": 7, "30": 30, "90": 90}


class DashboardView(StaffPage):
    template = "staff/cases/dashboard.html"

    def context(self) -> dict[str, Any]:
        days = PERIODS.get(self.request.GET.get("days", ""), 30)
        return {"figures": DashboardStatistics(self.caller, days), "days": days, "periods": PERIODS.values()}
