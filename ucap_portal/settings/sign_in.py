"""Accounts and their sessions."""

from ucap_portal.settings.network import SERVES_HTTPS

AUTH_USER_MODEL = "accounts.User"
LOGIN_URL = "/account/login/"
LOGIN_REDIRECT_URL = "/portal"

SIGN_IN_APPS = ["django.contrib.auth", "django.contrib.sessions"]
SIGN_IN_MIDDLEWARE = ["django.contrib.auth.middleware.AuthenticationMiddleware"]

# The prefix stops a sibling host, such as the operator's main website, from planting a cookie.
_prefix = "__Host-" if SERVES_HTTPS else ""
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = f"{_prefix}ucap-session", f"{_prefix}ucap-csrf"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SERVES_HTTPS
CSRF_COOKIE_HTTPONLY = True
