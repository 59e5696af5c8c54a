from django.urls import path

from apps.core.routes import Routes
from apps.tenants import staff
from apps.tenants.api import authorizations, disputes, members, origins, tokens

routes = Routes(
    site_api=[
        path("authorizations", authorizations.AuthorizationList.as_view()),
        path("authorizations/<id:authorization_uuid>", authorizations.AuthorizationDetail.as_view()),
        path("authorizations/<id:authorization_uuid>/verify", authorizations.Verification.as_view()),
        path("authorizations/<id:authorization_uuid>/token", authorizations.FirstToken.as_view()),
        path("authorizations/<id:authorization_uuid>/confirm", authorizations.Confirmation.as_view()),
        path("origins", origins.ClaimList.as_view()),
        path("origins/<id:origin_uuid>", origins.ClaimDetail.as_view()),
        path("origins/<id:origin_uuid>/verify", origins.Recheck.as_view()),
        path("origins/<id:origin_uuid>/history-requests", origins.HistoryRequests.as_view()),
        path("disputes/<id:dispute_uuid>", disputes.DisputeDetail.as_view()),
        path("disputes/<id:dispute_uuid>/verify", disputes.FreshProof.as_view()),
        path("disputes/<id:dispute_uuid>/hand-over", disputes.HandOver.as_view()),
        path("members", members.MemberList.as_view()),
        path("members/<id:member_uuid>", members.MemberDetail.as_view()),
        path("tokens", tokens.TokenList.as_view()),
        path("tokens/<id:token_uuid>", tokens.TokenDetail.as_view()),
        path("tokens/<id:token_uuid>/rotate", tokens.Rotation.as_view()),
    ],
    staff_api=[
        path("disputes", staff.DisputeList.as_view()),
        path("disputes/<id:dispute_uuid>/decision", staff.DisputeDecision.as_view()),
        path("history-requests", staff.HistoryRequestList.as_view()),
        path("history-requests/<id:history_request_uuid>/decision", staff.HistoryDecision.as_view()),
        path("tenants", staff.TenantList.as_view()),
        path("tenants/<id:tenant_uuid>/quota", staff.TenantQuota.as_view()),
    ],
)
