from django.urls import URLPattern, URLResolver, path, register_converter

from apps.cases import api as cases
from apps.cases import staff as staff_cases
from apps.core.converters import AnyCaseUUID
from apps.exclusions import api as exclusions
from apps.exclusions import fleet_api as leases
from apps.privacy import api as privacy
from apps.privacy import staff as staff_privacy
from apps.public import api as documents
from apps.public import views as pages
from apps.records import api as records
from apps.records import fleet_api as ingest
from apps.records import staff as staff_records
from apps.tenants import staff as staff_tenants
from apps.tenants.api import authorizations, disputes, members, origins, tokens

register_converter(AnyCaseUUID, "id")

urlpatterns: list[URLPattern | URLResolver] = [
    path("", pages.home),
    path("bot", pages.bot),
    path("openapi.json", documents.OpenAPI.as_view()),
    path(".well-known/ucap", documents.Metadata.as_view()),
    path(".well-known/http-message-signatures-directory", documents.Directory.as_view()),
    # Site API
    path("ucap/v1/requests/<id:request_uuid>", records.RecordDetail.as_view()),
    path("ucap/v1/requests/verify", records.BatchVerification.as_view()),
    path("ucap/v1/requests", records.RecordList.as_view()),
    path("ucap/v1/authorizations", authorizations.AuthorizationList.as_view()),
    path("ucap/v1/authorizations/<id:authorization_uuid>", authorizations.AuthorizationDetail.as_view()),
    path("ucap/v1/authorizations/<id:authorization_uuid>/verify", authorizations.Verification.as_view()),
    path("ucap/v1/authorizations/<id:authorization_uuid>/token", authorizations.FirstToken.as_view()),
    path("ucap/v1/authorizations/<id:authorization_uuid>/confirm", authorizations.Confirmation.as_view()),
    path("ucap/v1/origins", origins.ClaimList.as_view()),
    path("ucap/v1/origins/<id:origin_uuid>", origins.ClaimDetail.as_view()),
    path("ucap/v1/origins/<id:origin_uuid>/verify", origins.Recheck.as_view()),
    path("ucap/v1/origins/<id:origin_uuid>/history-requests", origins.HistoryRequests.as_view()),
    path("ucap/v1/disputes/<id:dispute_uuid>", disputes.DisputeDetail.as_view()),
    path("ucap/v1/disputes/<id:dispute_uuid>/verify", disputes.FreshProof.as_view()),
    path("ucap/v1/disputes/<id:dispute_uuid>/hand-over", disputes.HandOver.as_view()),
    path("ucap/v1/members", members.MemberList.as_view()),
    path("ucap/v1/members/<id:member_uuid>", members.MemberDetail.as_view()),
    path("ucap/v1/tokens", tokens.TokenList.as_view()),
    path("ucap/v1/tokens/<id:token_uuid>", tokens.TokenDetail.as_view()),
    path("ucap/v1/tokens/<id:token_uuid>/rotate", tokens.Rotation.as_view()),
    path("ucap/v1/abuse-reports", cases.ReportList.as_view()),
    path("ucap/v1/abuse-reports/<id:report_uuid>", cases.ReportDetail.as_view()),
    path("ucap/v1/abuse-reports/<id:report_uuid>/history", cases.History.as_view()),
    path("ucap/v1/abuse-reports/<id:report_uuid>/messages", cases.Messages.as_view()),
    path("ucap/v1/exclusions", exclusions.ExclusionList.as_view()),
    path("ucap/v1/exclusions/<id:exclusion_uuid>", exclusions.ExclusionDetail.as_view()),
    path("ucap/v1/redaction-requests", privacy.RedactionRequestList.as_view()),
    path("ucap/v1/redaction-requests/<id:redaction_request_uuid>", privacy.RedactionRequestDetail.as_view()),
    # Fleet API
    path("fleet/v1/records", ingest.Ingest.as_view()),
    path("fleet/v1/sync", leases.Sync.as_view()),
    path("fleet/v1/instances/<id:instance_uuid>", leases.Release.as_view()),
    # Staff API
    path("staff/api/cases", staff_cases.CaseList.as_view()),
    path("staff/api/cases/<id:report_uuid>", staff_cases.CaseDetail.as_view()),
    path("staff/api/cases/<id:report_uuid>/status", staff_cases.StatusChange.as_view()),
    path("staff/api/cases/<id:report_uuid>/notes", staff_cases.Notes.as_view()),
    path("staff/api/disputes", staff_tenants.DisputeList.as_view()),
    path("staff/api/disputes/<id:dispute_uuid>/decision", staff_tenants.DisputeDecision.as_view()),
    path("staff/api/history-requests", staff_tenants.HistoryRequestList.as_view()),
    path(
        "staff/api/history-requests/<id:history_request_uuid>/decision",
        staff_tenants.HistoryDecision.as_view(),
    ),
    path("staff/api/tenants", staff_tenants.TenantList.as_view()),
    path("staff/api/tenants/<id:tenant_uuid>/quota", staff_tenants.TenantQuota.as_view()),
    path("staff/api/redaction-requests", staff_privacy.RedactionRequestList.as_view()),
    path(
        "staff/api/redaction-requests/<id:redaction_request_uuid>/decision",
        staff_privacy.RedactionDecision.as_view(),
    ),
    path("staff/api/redactions", staff_privacy.Redactions.as_view()),
    path("staff/api/reused-ids", staff_records.ReusedIdList.as_view()),
]

handler400 = "apps.core.errors.bad_request"
handler404 = "apps.core.errors.unknown_route"
handler500 = "apps.core.errors.crash"
