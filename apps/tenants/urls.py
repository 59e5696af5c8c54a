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
        path("authorizations", authorizations.AuthorizationList.as_view(), name="authorizations"),
        path(
            "authorizations/<id:authorization_uuid>",
            authorizations.AuthorizationDetail.as_view(),
            name="authorization",
        ),
        path(
            "authorizations/<id:authorization_uuid>/verify",
            authorizations.Verification.as_view(),
            name="authorization_verify",
        ),
        path(
            "authorizations/<id:authorization_uuid>/token",
            authorizations.FirstToken.as_view(),
            name="authorization_token",
        ),
        path(
            "authorizations/<id:authorization_uuid>/confirm",
            authorizations.Confirmation.as_view(),
            name="authorization_confirm",
        ),
        path("origins", origins.ClaimList.as_view(), name="origins"),
        path("origins/<id:origin_uuid>", origins.ClaimDetail.as_view(), name="origin"),
        path("origins/<id:origin_uuid>/verify", origins.Recheck.as_view(), name="origin_verify"),
        path(
            "origins/<id:origin_uuid>/history-requests",
            origins.HistoryRequests.as_view(),
            name="origin_history_requests",
        ),
        path("disputes/<id:dispute_uuid>", disputes.DisputeDetail.as_view(), name="dispute"),
        path("disputes/<id:dispute_uuid>/verify", disputes.FreshProof.as_view(), name="dispute_verify"),
        path("disputes/<id:dispute_uuid>/hand-over", disputes.HandOver.as_view(), name="dispute_hand_over"),
        path("members", members.MemberList.as_view(), name="members"),
        path("members/<id:member_uuid>", members.MemberDetail.as_view(), name="member"),
        path("tokens", tokens.TokenList.as_view(), name="tokens"),
        path("tokens/<id:token_uuid>", tokens.TokenDetail.as_view(), name="token"),
        path("tokens/<id:token_uuid>/rotate", tokens.Rotation.as_view(), name="token_rotate"),
    ],
    staff_api=[
        path("disputes", staff_api.DisputeList.as_view(), name="disputes"),
        path(
            "disputes/<id:dispute_uuid>/decision",
            staff_api.DisputeDecision.as_view(),
            name="dispute_decision",
        ),
        path("history-requests", staff_api.HistoryRequestList.as_view(), name="history_requests"),
        path(
            "history-requests/<id:history_request_uuid>/decision",
            staff_api.HistoryDecision.as_view(),
            name="history_request_decision",
        ),
        path("tenants", staff_api.TenantList.as_view(), name="tenants"),
        path("tenants/<id:tenant_uuid>/quota", staff_api.TenantQuota.as_view(), name="tenant_quota"),
    ],
    open_pages=[
        path("portal", organisations.Entrance.as_view(), name="portal"),
        path("organisations", organisations.OrganisationList.as_view(), name="organisations"),
        path("organisations/new", organisations.NewOrganisation.as_view(), name="organisation_new"),
        path("invitations/<id:invitation>", organisations.ReceivedInvitation.as_view(), name="invitation"),
    ],
    site_pages=[
        path("", sites.Overview.as_view(), name="overview"),
        path("sites/new", attempts.NewSite.as_view(), name="site_new"),
        path("sites/attempts", attempts.AttemptList.as_view(), name="attempts"),
        path("sites/attempts/<id:attempt>", attempts.Attempt.as_view(), name="attempt"),
        path("sites/attempts/<id:attempt>/cancel", attempts.Cancellation.as_view(), name="attempt_cancel"),
        path("sites/disputes/<id:dispute>", dispute_views.Answer.as_view(), name="dispute"),
        path(
            "sites/disputes/<id:dispute>/hand-over",
            dispute_views.HandOver.as_view(),
            name="dispute_hand_over",
        ),
        path("sites/<id:claim>", sites.Site.as_view(), name="site"),
        path("sites/<id:claim>/history", sites.History.as_view(), name="site_history"),
        path("sites/<id:claim>/proof", sites.ChangeOfProof.as_view(), name="site_proof"),
        path("sites/<id:claim>/remove", sites.Removal.as_view(), name="site_remove"),
        path("settings", member_views.Settings.as_view(), name="settings"),
        path("settings/organisation", member_views.Details.as_view(), name="organisation"),
        path("settings/members", member_views.MemberList.as_view(), name="members"),
        path("settings/members/invite", member_views.NewInvitation.as_view(), name="member_invite"),
        path(
            "settings/members/invitations/<id:invitation>",
            member_views.SentInvitation.as_view(),
            name="invitation",
        ),
        path("settings/members/<id:member>", member_views.MemberRole.as_view(), name="member"),
        path(
            "settings/members/<id:member>/remove", member_views.MemberRemoval.as_view(), name="member_remove"
        ),
        path("settings/tokens", token_views.TokenList.as_view(), name="tokens"),
        path("settings/tokens/new", token_views.NewToken.as_view(), name="token_new"),
        path("settings/tokens/<id:token>", token_views.Token.as_view(), name="token"),
        path("settings/tokens/<id:token>/revoke", token_views.Revocation.as_view(), name="token_revoke"),
    ],
    staff_pages=[
        path("ownership", staff_views.Waiting.as_view(), name="ownership"),
        path("ownership/disputes", staff_views.DisputeList.as_view(), name="disputes"),
        path("ownership/disputes/<id:dispute>", staff_views.DisputeDecision.as_view(), name="dispute"),
        path("ownership/history-requests", staff_views.HistoryList.as_view(), name="history_requests"),
        path(
            "ownership/history-requests/<id:asked>",
            staff_views.HistoryDecision.as_view(),
            name="history_request",
        ),
        path("ownership/organisations", staff_views.OrganisationList.as_view(), name="organisations"),
        path("ownership/organisations/<id:tenant>", staff_views.Organisation.as_view(), name="organisation"),
    ],
)
