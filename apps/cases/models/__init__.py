"""Cases, with what the reporter sees and what only staff see."""

from apps.cases.models.cases import OPEN, Case, CaseSite, CitedRecord, HistoryEntry, ReportType
from apps.cases.models.configuration import CannedReply, ServiceLevel
from apps.cases.models.staff_only import Activity, CaseWords, Milestone, PrivateNote

__all__ = [
    "OPEN",
    "Activity",
    "CannedReply",
    "Case",
    "CaseSite",
    "CaseWords",
    "CitedRecord",
    "HistoryEntry",
    "Milestone",
    "PrivateNote",
    "ReportType",
    "ServiceLevel",
]
