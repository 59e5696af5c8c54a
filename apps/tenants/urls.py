from django.urls import path

from apps.core.http.routes import Routes
from apps.tenants.api import staff as staff_api
from apps.tenants.api.site import authorizations, disputes, members, origins, tokens
from apps.tenants.views import staff as staff_views
from apps.tenants.views.site import attempts, organisations, sites
from apps.tenants.views.site import disputes as dispute_views
from apps.tenants.views.site import members as member_views
from apps.tenants.views.site import tokens as token_views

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
        path("disputes", staff_api.DisputeList.as_view()),
        path("disputes/<id:dispute_uuid>/decision", staff_api.DisputeDecision.as_view()),
        path("history-requests", staff_api.HistoryRequestList.as_view()),
        path("history-requests/<id:history_request_uuid>/decision", staff_api.HistoryDecision.as_view()),
        path("tenants", staff_api.TenantList.as_view()),
        path("tenants/<id:tenant_uuid>/quota", staff_api.TenantQuota.as_view()),
    ],
    open_pages=[
        path("portal", organisations.Entrance.as_view()),
        path("organisations", organisations.OrganisationList.as_view()),
        path("organisations/new", organisations.NewOrganisation.as_view()),
        path("invitations/<id:invitation>", organisations.ReceivedInvitation.as_view()),
    ],
    site_pages=[
        path("", sites.Overview.as_view()),
        path("sites/new", attempts.NewSite.as_view()),
        path("sites/attempts", attempts.AttemptList.as_view()),
        path("sites/attempts/<id:attempt>", attempts.Attempt.as_view()),
        path("sites/attempts/<id:attempt>/cancel", attempts.Cancellation.as_view()),
        path("sites/disputes/<id:dispute>", dispute_views.Answer.as_view()),
        path("sites/disputes/<id:dispute>/hand-over", dispute_views.HandOver.as_view()),
        path("sites/<id:claim>", sites.Site.as_view()),
        path("sites/<id:claim>/history", sites.History.as_view()),
        path("sites/<id:claim>/proof", sites.ChangeOfProof.as_view()),
        path("sites/<id:claim>/remove", sites.Removal.as_view()),
        path("settings", member_views.Settings.as_view()),
        path("settings/organisation", member_views.Details.as_view()),
        path("settings/members", member_views.MemberList.as_view()),
        path("settings/members/invite", member_views.NewInvitation.as_view()),
        path("settings/members/invitations/<id:invitation>", member_views.SentInvitation.as_view()),
        path("settings/members/<id:member>", member_views.MemberRole.as_view()),
        path("settings/members/<id:member>/remove", member_views.MemberRemoval.as_view()),
        path("settings/tokens", token_views.TokenList.as_view()),
        path("settings/tokens/new", token_views.NewToken.as_view()),
        path("settings/tokens/<id:token>", token_views.Token.as_view()),
        path("settings/tokens/<id:token>/revoke", token_views.Revocation.as_view()),
    ],
    staff_pages=[
        path("ownership", staff_views.Waiting.as_view()),
        path("ownership/disputes", staff_views.DisputeList.as_view()),
        path("ownership/disputes/<id:dispute>", staff_views.DisputeDecision.as_view()),
        path("ownership/history-requests", staff_views.HistoryList.as_view()),
        path("ownership/history-requests/<id:asked>", staff_views.HistoryDecision.as_view()),
        path("ownership/organisations", staff_views.OrganisationList.as_view()),
        path("ownership/organisations/<id:tenant>", staff_views.Organisation.as_view()),
    ],
)
