"""The staff dashboard."""

from typing import Any

from apps.accounts.views.base import StaffView
from apps.cases.statistics import DashboardStatistics

PERIODS = {"7": 7, "30": 30, "90": 90}


class DashboardView(StaffView):
    template_name = "staff/cases/dashboard.html"

    def get_context_data(self) -> dict[str, Any]:
        days = PERIODS.get(self.request.GET.get("days", ""), 30)
        return {"figures": DashboardStatistics(self.caller, days), "days": days, "periods": PERIODS.values()}
