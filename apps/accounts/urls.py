from allauth.account.views import LogoutView
from django.urls import include, path
from django.utils.module_loading import autodiscover_modules

from apps.accounts import admin_site
from apps.accounts.views import account, entrance, mailbox, second_factor, single_sign_on
from apps.accounts.views import staff as staff_views
from apps.accounts.views.entrance import Hosted
from apps.core.http.routes import Routes

_sign_up = entrance.AskForLink.as_view(template_name="account/signup.html")

# allauth finds its pages by these names. The rest of its pages are not routed.
_account = [
    path("signup/", Hosted.as_view(view=_sign_up), name="account_signup"),
    path("login/", Hosted.as_view(view=entrance.SignIn.as_view()), name="account_login"),
    path("login/code/", entrance.SignInCode.as_view(), name="account_login_code"),
    path("logout/", Hosted.as_view(view=LogoutView.as_view()), name="account_logout"),
    path(
        "password/reset/", Hosted.as_view(view=entrance.AskForLink.as_view()), name="account_reset_password"
    ),
    path(
        "password/choose/<slug:uidb36>/<slug:key>/",
        Hosted.as_view(view=entrance.ChoosePassword.as_view()),
        name="account_reset_password_from_key",
    ),
    path("check-email/", entrance.LinkSent.as_view(), name="account_check_email"),
    path("staff-link", entrance.StaffLink.as_view(), name="account_staff_link"),
    path("sso", single_sign_on.Start.as_view(), name="account_sso"),
    path("sso/callback", single_sign_on.Callback.as_view(), name="account_sso_callback"),
    path("sso/confirm", single_sign_on.ConfirmAddress.as_view(), name="account_sso_confirm"),
    path("mailbox", mailbox.ProveMailbox.as_view(), name="account_mailbox"),
    path("password", account.ChangePassword.as_view(), name="account_password"),
    path("email", account.ChangeAddress.as_view(), name="account_email"),
    path("email/confirm", account.ConfirmAddress.as_view(), name="account_email_confirm"),
    path("delete", account.Delete.as_view(), name="account_delete"),
    path("second-factor", second_factor.Ask.as_view(), name="account_second_factor"),
    path("second-factor/replace", second_factor.Replace.as_view(), name="account_second_factor_replace"),
    path(
        "second-factor/recovery-codes",
        second_factor.NewRecoveryCodes.as_view(),
        name="account_second_factor_recovery_codes",
    ),
    path("second-factor/remove", second_factor.Remove.as_view(), name="account_second_factor_remove"),
]

_person = [
    path("role", staff_views.ChangeRole.as_view(), name="person_role"),
    path("remove", staff_views.Dismiss.as_view(), name="person_remove"),
    path("tokens/new", staff_views.IssueToken.as_view(), name="person_token_new"),
    path("tokens/<id:token>/revoke", staff_views.RevokeToken.as_view(), name="person_token_revoke"),
    path("allow-recovery", staff_views.AllowRecovery.as_view(), name="person_allow_recovery"),
    path("waive-mailbox", staff_views.WaiveMailbox.as_view(), name="person_waive_mailbox"),
    path("reset-second-factor", staff_views.ResetSecondFactor.as_view(), name="person_reset_second_factor"),
]

# Other packages register their models too, but with Django's default site, which is not routed.
autodiscover_modules("admin")

routes = Routes(
    open_pages=[
        path("account", account.Overview.as_view(), name="account"),
        path("account/", include(_account)),
        # Outside the `staff` namespace, since Django reverses its pages as `admin:...`.
        path("staff/admin/", admin_site.site.urls),
    ],
    staff_pages=[
        path("people", staff_views.People.as_view(), name="people"),
        path("people/new", staff_views.Appoint.as_view(), name="person_new"),
        path("people/<id:person>", staff_views.Person.as_view(), name="person"),
        path("people/<id:person>/", include(_person)),
    ],
)
