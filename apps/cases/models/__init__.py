"""Cases, with what the reporter sees and what only staff see."""

from apps.cases.models.attachments import Attachment
from apps.cases.models.cases import OPEN, QUEUED, Case, CaseSite, CitedRecord, HistoryEntry, ReportType, Turn
from apps.cases.models.configuration import CannedReply, ServiceLevel
from apps.cases.models.staff_only import Activity, CaseViewer, CaseWords, Milestone, PrivateNote
from apps.cases.models.threads import MailThread

__all__ = [
    "OPEN",
    "QUEUED",
    "Activity",
    "Attachment",
    "CannedReply",
    "Case",
    "CaseSite",
    "CaseViewer",
    "CaseWords",
    "CitedRecord",
    "HistoryEntry",
    "MailThread",
    "Milestone",
    "PrivateNote",
    "ReportType",
    "ServiceLevel",
    "Turn",
]
