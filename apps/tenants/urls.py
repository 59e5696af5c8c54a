"""The routes for sites, members and tokens, and for the staff's ownership pages."""

from django.urls import path

from apps.core.http.routes import Routes
from apps.tenants.api import staff as staff_api
from apps.tenants.api.site import authorizations, disputes, members, origins, tokens
from apps.tenants.views import public
from apps.tenants.views import staff as staff_views
from apps.tenants.views.site import attempts, organisations, sites
from apps.tenants.views.site import disputes as dispute_views
from apps.tenants.views.site import members as member_views
from apps.tenants.views.site import tokens as token_views
from apps.tenants.views.unsubscribe import UnsubscribeView

routes = Routes(
    site_api=[
        path("authorizations", authorizations.AuthorizationListEndpoint.as_view(), name="authorizations"),
        path(
            "authorizations/<id:authorization_uuid>",
            authorizations.AuthorizationDetailEndpoint.as_view(),
            name="authorization",
        ),
        path(
            "authorizations/<id:authorization_uuid>/verify",
            authorizations.AuthorizationVerifyEndpoint.as_view(),
            name="authorization_verify",
        ),
        path(
            "authorizations/<id:authorization_uuid>/token",
            authorizations.AuthorizationTokenEndpoint.as_view(),
            name="authorization_token",
        ),
        path(
            "authorizations/<id:authorization_uuid>/confirm",
            authorizations.AuthorizationConfirmEndpoint.as_view(),
            name="authorization_confirm",
        ),
        path("origins", origins.ClaimListEndpoint.as_view(), name="origins"),
        path("origins/<id:origin_uuid>", origins.ClaimDetailEndpoint.as_view(), name="origin"),
        path("origins/<id:origin_uuid>/verify", origins.ClaimVerifyEndpoint.as_view(), name="origin_verify"),
        path(
            "origins/<id:origin_uuid>/history-requests",
            origins.HistoryRequestListEndpoint.as_view(),
            name="origin_history_requests",
        ),
        path("disputes/<id:dispute_uuid>", disputes.DisputeDetailEndpoint.as_view(), name="dispute"),
        path(
            "disputes/<id:dispute_uuid>/verify",
            disputes.DisputeVerifyEndpoint.as_view(),
            name="dispute_verify",
        ),
        path(
            "disputes/<id:dispute_uuid>/hand-over",
            disputes.DisputeHandOverEndpoint.as_view(),
            name="dispute_hand_over",
        ),
        path("members", members.MemberListEndpoint.as_view(), name="members"),
        path("members/<id:member_uuid>", members.MemberDetailEndpoint.as_view(), name="member"),
        path("tokens", tokens.TokenListEndpoint.as_view(), name="tokens"),
        path("tokens/<id:token_uuid>", tokens.TokenDetailEndpoint.as_view(), name="token"),
        path("tokens/<id:token_uuid>/rotate", tokens.TokenRotateEndpoint.as_view(), name="token_rotate"),
    ],
    staff_api=[
        path("disputes", staff_api.DisputeListEndpoint.as_view(), name="disputes"),
        path(
            "disputes/<id:dispute_uuid>/decision",
            staff_api.DisputeDecisionEndpoint.as_view(),
            name="dispute_decision",
        ),
        path("history-requests", staff_api.HistoryRequestListEndpoint.as_view(), name="history_requests"),
        path(
            "history-requests/<id:history_request_uuid>/decision",
            staff_api.HistoryDecisionEndpoint.as_view(),
            name="history_request_decision",
        ),
        path("tenants", staff_api.TenantListEndpoint.as_view(), name="tenants"),
        path("tenants/<id:tenant_uuid>/quota", staff_api.TenantQuotaEndpoint.as_view(), name="tenant_quota"),
    ],
    open_pages=[
        path("stop", public.StopView.as_view(), name="stop"),
        path("unsubscribe/<slug:topic>/<slug:token>", UnsubscribeView.as_view(), name="unsubscribe"),
        path("portal", organisations.PortalRedirectView.as_view(), name="portal"),
        path("organisations", organisations.OrganisationListView.as_view(), name="organisations"),
        path("organisations/new", organisations.OrganisationCreateView.as_view(), name="organisation_new"),
        path(
            "invitations/<id:invitation>", organisations.ReceivedInvitationView.as_view(), name="invitation"
        ),
    ],
    site_pages=[
        path("", sites.SiteListView.as_view(), name="overview"),
        path("sites/new", attempts.SiteCreateView.as_view(), name="site_new"),
        path("sites/attempts", attempts.AttemptListView.as_view(), name="attempts"),
        path("sites/attempts/<id:attempt>", attempts.AttemptDetailView.as_view(), name="attempt"),
        path(
            "sites/attempts/<id:attempt>/cancel", attempts.AttemptCancelView.as_view(), name="attempt_cancel"
        ),
        path("sites/disputes/<id:dispute>", dispute_views.DisputeDetailView.as_view(), name="dispute"),
        path(
            "sites/disputes/<id:dispute>/hand-over",
            dispute_views.DisputeHandOverView.as_view(),
            name="dispute_hand_over",
        ),
        path("sites/<id:claim>", sites.SiteDetailView.as_view(), name="site"),
        path("sites/<id:claim>/history", sites.HistoryRequestView.as_view(), name="site_history"),
        path("sites/<id:claim>/proof", sites.ProofChangeView.as_view(), name="site_proof"),
        path("sites/<id:claim>/remove", sites.SiteRemoveView.as_view(), name="site_remove"),
        path("settings", member_views.SettingsRedirectView.as_view(), name="settings"),
        path("settings/organisation", member_views.OrganisationSettingsView.as_view(), name="organisation"),
        path("settings/members", member_views.MemberListView.as_view(), name="members"),
        path("settings/members/invite", member_views.InvitationCreateView.as_view(), name="member_invite"),
        path(
            "settings/members/invitations/<id:invitation>",
            member_views.SentInvitationView.as_view(),
            name="invitation",
        ),
        path("settings/members/<id:member>", member_views.MemberRoleView.as_view(), name="member"),
        path(
            "settings/members/<id:member>/remove",
            member_views.MemberRemoveView.as_view(),
            name="member_remove",
        ),
        path("settings/tokens", token_views.TokenListView.as_view(), name="tokens"),
        path("settings/tokens/new", token_views.TokenCreateView.as_view(), name="token_new"),
        path("settings/tokens/<id:token>", token_views.TokenDetailView.as_view(), name="token"),
        path("settings/tokens/<id:token>/revoke", token_views.TokenRevokeView.as_view(), name="token_revoke"),
    ],
    staff_pages=[
        path("ownership", staff_views.PendingDecisionsView.as_view(), name="ownership"),
        path("ownership/disputes", staff_views.DisputeListView.as_view(), name="disputes"),
        path("ownership/disputes/<id:dispute>", staff_views.DisputeDecisionView.as_view(), name="dispute"),
        path(
            "ownership/history-requests",
            staff_views.HistoryRequestListView.as_view(),
            name="history_requests",
        ),
        path(
            "ownership/history-requests/<id:asked>",
            staff_views.HistoryDecisionView.as_view(),
            name="history_request",
        ),
        path("ownership/organisations", staff_views.OrganisationListView.as_view(), name="organisations"),
        path(
            "ownership/organisations/<id:tenant>",
            staff_views.OrganisationDetailView.as_view(),
            name="organisation",
        ),
    ],
)
