"""Routes for signing in, a user's own account, the People pages and Django's admin."""

from allauth.account.views import LogoutView
from django.urls import include, path
from django.utils.module_loading import autodiscover_modules

from apps.accounts import admin_site
from apps.accounts.views import staff as staff_views
from apps.accounts.views.account import login, mailbox, profile, second_factor, single_sign_on
from apps.accounts.views.account.login import AllauthWrapperView
from apps.core.http.routes import Routes

_sign_up = login.RequestLinkView.as_view(template_name="account/signup.html")

# allauth finds its pages by these names. The rest of its pages are not routed.
_account = [
    path("signup/", AllauthWrapperView.as_view(view=_sign_up), name="account_signup"),
    path("login/", AllauthWrapperView.as_view(view=login.SignInView.as_view()), name="account_login"),
    path("login/code/", login.SignInCodeView.as_view(), name="account_login_code"),
    path("logout/", AllauthWrapperView.as_view(view=LogoutView.as_view()), name="account_logout"),
    path(
        "password/reset/",
        AllauthWrapperView.as_view(view=login.RequestLinkView.as_view()),
        name="account_reset_password",
    ),
    path(
        "password/choose/<slug:uidb36>/<slug:key>/",
        AllauthWrapperView.as_view(view=login.ChoosePasswordView.as_view()),
        name="account_reset_password_from_key",
    ),
    path("check-email/", login.LinkSentView.as_view(), name="account_check_email"),
    path("staff-link", login.StaffLinkView.as_view(), name="account_staff_link"),
    path("sso", single_sign_on.StartView.as_view(), name="account_sso"),
    path("sso/callback", single_sign_on.CallbackView.as_view(), name="account_sso_callback"),
    path("sso/confirm", single_sign_on.ConfirmEmailView.as_view(), name="account_sso_confirm"),
    path("mailbox", mailbox.ProveMailboxView.as_view(), name="account_mailbox"),
    path("mailbox/domain", mailbox.ConfirmDomainChangeView.as_view(), name="account_confirm_domain_change"),
    path("password", profile.ChangePasswordView.as_view(), name="account_password"),
    path("email", profile.ChangeEmailView.as_view(), name="account_email"),
    path("email/confirm", profile.ConfirmEmailView.as_view(), name="account_email_confirm"),
    path("delete", profile.DeleteAccountView.as_view(), name="account_delete"),
    path("second-factor", second_factor.SecondFactorView.as_view(), name="account_second_factor"),
    path("second-factor/replace", second_factor.ReplaceView.as_view(), name="account_second_factor_replace"),
    path(
        "second-factor/recovery-codes",
        second_factor.NewRecoveryCodesView.as_view(),
        name="account_second_factor_recovery_codes",
    ),
    path("second-factor/remove", second_factor.RemoveView.as_view(), name="account_second_factor_remove"),
]

_person = [
    path("role", staff_views.ChangeRoleView.as_view(), name="person_role"),
    path("remove", staff_views.DismissStaffView.as_view(), name="person_remove"),
    path("tokens/new", staff_views.IssueTokenView.as_view(), name="person_token_new"),
    path("tokens/<id:token>/revoke", staff_views.RevokeTokenView.as_view(), name="person_token_revoke"),
    path("allow-recovery", staff_views.AllowRecoveryView.as_view(), name="person_allow_recovery"),
    path("waive-mailbox", staff_views.WaiveMailboxView.as_view(), name="person_waive_mailbox"),
    path(
        "reset-second-factor", staff_views.ResetSecondFactorView.as_view(), name="person_reset_second_factor"
    ),
]

# Other packages register their models too, but with Django's default site, which is not routed.
autodiscover_modules("admin")

routes = Routes(
    open_pages=[
        path("account", profile.OverviewView.as_view(), name="account"),
        path("account/", include(_account)),
        # Outside the `staff` namespace, since Django reverses its pages as `admin:...`.
        path("staff/admin/", admin_site.site.urls),
    ],
    staff_pages=[
        path("people", staff_views.PeopleView.as_view(), name="people"),
        path("people/new", staff_views.AppointStaffView.as_view(), name="person_new"),
        path("people/<id:person>", staff_views.PersonView.as_view(), name="person"),
        path("people/<id:person>/", include(_person)),
    ],
)
