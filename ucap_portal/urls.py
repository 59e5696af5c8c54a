from django.urls import URLPattern, URLResolver, path, register_converter

from apps.cases import api as cases
from apps.cases import staff as staff_cases
from apps.core.converters import AnyCaseUUID
from apps.exclusions import api as exclusions
from apps.exclusions import fleet_api as leases
from apps.public import api as documents
from apps.public import views as pages
from apps.records import api as records
from apps.records import fleet_api as ingest
from apps.tenants.api import authorizations, origins, tokens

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
    path("ucap/v1/origins", origins.ClaimList.as_view()),
    path("ucap/v1/tokens/<id:token_uuid>", tokens.TokenDetail.as_view()),
    path("ucap/v1/tokens/<id:token_uuid>/rotate", tokens.Rotation.as_view()),
    path("ucap/v1/abuse-reports", cases.ReportList.as_view()),
    path("ucap/v1/abuse-reports/<id:report_uuid>", cases.ReportDetail.as_view()),
    path("ucap/v1/abuse-reports/<id:report_uuid>/history", cases.History.as_view()),
    path("ucap/v1/abuse-reports/<id:report_uuid>/messages", cases.Messages.as_view()),
    path("ucap/v1/exclusions", exclusions.ExclusionList.as_view()),
    path("ucap/v1/exclusions/<id:exclusion_uuid>", exclusions.ExclusionDetail.as_view()),
    # Fleet API
    path("fleet/v1/records", ingest.Ingest.as_view()),
    path("fleet/v1/sync", leases.Sync.as_view()),
    path("fleet/v1/instances/<id:instance_uuid>", leases.Release.as_view()),
    # Staff API
    path("staff/api/cases", staff_cases.CaseList.as_view()),
    path("staff/api/cases/<id:report_uuid>", staff_cases.CaseDetail.as_view()),
    path("staff/api/cases/<id:report_uuid>/status", staff_cases.StatusChange.as_view()),
    path("staff/api/cases/<id:report_uuid>/notes", staff_cases.Notes.as_view()),
]

handler400 = "apps.core.errors.bad_request"
handler404 = "apps.core.errors.unknown_route"
handler500 = "apps.core.errors.crash"
