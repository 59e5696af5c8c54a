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
    path("login/code/", entrance.SignInCode.as_view()),
    path("logout/", Hosted.as_view(view=LogoutView.as_view()), name="account_logout"),
    path(
        "password/reset/", Hosted.as_view(view=entrance.AskForLink.as_view()), name="account_reset_password"
    ),
    path(
        "password/choose/<slug:uidb36>/<slug:key>/",
        Hosted.as_view(view=entrance.ChoosePassword.as_view()),
        name="account_reset_password_from_key",
    ),
    path("check-email/", entrance.LinkSent.as_view()),
    path("staff-link", entrance.StaffLink.as_view()),
    path("sso", single_sign_on.Start.as_view()),
    path("sso/callback", single_sign_on.Callback.as_view()),
    path("sso/confirm", single_sign_on.ConfirmAddress.as_view()),
    path("mailbox", mailbox.ProveMailbox.as_view()),
    path("password", account.ChangePassword.as_view()),
    path("email", account.ChangeAddress.as_view()),
    path("email/confirm", account.ConfirmAddress.as_view()),
    path("delete", account.Delete.as_view()),
    path("second-factor", second_factor.Ask.as_view()),
    path("second-factor/replace", second_factor.Replace.as_view()),
    path("second-factor/recovery-codes", second_factor.NewRecoveryCodes.as_view()),
    path("second-factor/remove", second_factor.Remove.as_view()),
]

_person = [
    path("role", staff_views.ChangeRole.as_view()),
    path("remove", staff_views.Dismiss.as_view()),
    path("tokens/new", staff_views.IssueToken.as_view()),
    path("tokens/<id:token>/revoke", staff_views.RevokeToken.as_view()),
    path("allow-recovery", staff_views.AllowRecovery.as_view()),
    path("waive-mailbox", staff_views.WaiveMailbox.as_view()),
    path("reset-second-factor", staff_views.ResetSecondFactor.as_view()),
]

# Other packages register their models too, but with Django's default site, which is not routed.
autodiscover_modules("admin")

routes = Routes(
    open_pages=[path("account", account.Overview.as_view()), path("account/", include(_account))],
    staff_pages=[
        path("people", staff_views.People.as_view()),
        path("people/new", staff_views.Appoint.as_view()),
        path("people/<id:person>", staff_views.Person.as_view()),
        path("people/<id:person>/", include(_person)),
        path("admin/", admin_site.site.urls),
    ],
)
