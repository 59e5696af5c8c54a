"""Accounts and their sessions."""

from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from ucap.addresses import is_loopback_host
from ucap_portal import environment as env
from ucap_portal.environment import setting
from ucap_portal.settings.network import SERVES_HTTPS

AUTH_USER_MODEL = "accounts.User"
LOGIN_URL = ACCOUNT_LOGOUT_REDIRECT_URL = "/account/login/"
LOGIN_REDIRECT_URL = "/portal"

SIGN_IN_APPS = [
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.sessions",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
]
SIGN_IN_MIDDLEWARE = [
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]

# The prefix stops a sibling host, such as the operator's main website, from planting a cookie.
_prefix = "__Host-" if SERVES_HTTPS else ""
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = f"{_prefix}ucap-session", f"{_prefix}ucap-csrf"
BROWSER_COOKIE_NAME = f"{_prefix}ucap-browser"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SERVES_HTTPS
CSRF_COOKIE_HTTPONLY = True
SESSION_COOKIE_AGE = 14 * 86400

PASSWORD_RESET_TIMEOUT = 2 * 3600
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]

# The accounts app calls these through apps.accounts.hooks, because it may not import the tenants app.
MAILBOX_RISK_HOOK = "apps.tenants.mailbox_risk.describe_mailbox_risk"
USER_DELETION_HOOK = "apps.tenants.actions.organisations.leave_organisations"
SIGN_UP_HOOK = "apps.tenants.views.public.continue_after_sign_up"
EMAIL_CHANGE_HOOK = "apps.tenants.actions.organisations.update_contact_address"

ACCOUNT_ADAPTER = "apps.accounts.sign_in.AccountAdapter"
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
# A password is chosen only through a link in the mailbox, which leaves allauth nothing to confirm later.
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_PASSWORD_RESET_TOKEN_GENERATOR = "apps.accounts.actions.passwords.PasswordLinkTokenGenerator"  # noqa: S105
# allauth's own limits race, and are counted by each process. Ours are in apps.accounts.limits.
ACCOUNT_RATE_LIMITS = False
SOCIALACCOUNT_ADAPTER = "apps.accounts.oidc.SocialAccountAdapter"


def _issuer(text: str) -> str:
    parts = urlsplit(text)
    if not (
        parts.hostname
        and (parts.scheme == "https" or (parts.scheme == "http" and is_loopback_host(parts.hostname)))
    ):
        raise ValueError(f"expected the provider's https:// address, not {text!r}")
    # Entra ID's shared addresses stand for every organisation, and no token names one as its issuer.
    tenant = parts.path.strip("/").partition("/")[0].lower()
    if "microsoftonline" in parts.hostname and tenant in ("common", "organizations", "consumers"):
        raise ValueError(f"expected your own tenant's id in place of {tenant!r}")
    return text.removesuffix("/.well-known/openid-configuration").rstrip("/")


UCAP_OIDC_ISSUER = setting("UCAP_OIDC_ISSUER", env.optional(_issuer))
UCAP_OIDC_CLIENT_ID = setting("UCAP_OIDC_CLIENT_ID", str)
UCAP_OIDC_CLIENT_SECRET = setting("UCAP_OIDC_CLIENT_SECRET", str)
if len({bool(UCAP_OIDC_ISSUER), bool(UCAP_OIDC_CLIENT_ID), bool(UCAP_OIDC_CLIENT_SECRET)}) > 1:
    raise ImproperlyConfigured(
        "UCAP_OIDC_ISSUER, UCAP_OIDC_CLIENT_ID and UCAP_OIDC_CLIENT_SECRET: set all three, or none"
    )
