"""Apps, middleware, templates and the API description."""

from pathlib import Path

from ucap_portal.settings.branding import UCAP_TEMPLATE_DIR
from ucap_portal.settings.network import UCAP_BASE_URL
from ucap_portal.settings.observability import OBSERVING_MIDDLEWARE
from ucap_portal.settings.sign_in import SIGN_IN_APPS, SIGN_IN_MIDDLEWARE

DEBUG = False
TIME_ZONE = "UTC"
USE_I18N = False
APPEND_SLASH = False
ROOT_URLCONF = "ucap_portal.urls"
API_URLCONF = "ucap_portal.api_urls"

INSTALLED_APPS = [
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.forms",
    "rest_framework",
    "drf_spectacular",
    "apps.core",
    "apps.branding",
    "apps.accounts",
    "apps.crawlers",
    "apps.tenants",
    "apps.webhooks",
    "apps.records",
    "apps.exclusions",
    "apps.cases",
    "apps.inbox",
    "apps.logchecks",
    "apps.incidents",
    "apps.transparency",
    "apps.privacy",
    "apps.public",
    "ucap_portal",
    *SIGN_IN_APPS,
]
# The exclusions app calls this before it links a block to a case, because it may not import the cases app.
BLOCK_CASE_HOOK = "apps.cases.access.require_case"
# Lists the incidents that the queue can be filtered by.
QUEUE_INCIDENTS_HOOK = "apps.incidents.access.list_incidents"
# Likewise for an incident.
BLOCK_INCIDENT_HOOK = "apps.incidents.access.require_incident"
# Says whether an exclusion or block binds a crawler class, which must then stay covered.
CLASS_POLICIES_HOOK = "apps.exclusions.access.public.has_current_policies"
# Says which limits count their requests together, and so share their turns.
LIMIT_COUNTERS_HOOK = "apps.exclusions.counters.get_counter_numbers"
# The tenants app calls this before it saves a new member or token, because it may not import the privacy app.
NEW_ACCESS_HOOK = "apps.privacy.actions.deletion.require_not_deleted"
MIDDLEWARE = [
    *OBSERVING_MIDDLEWARE,
    "apps.core.http.middleware.check_transport",
    "django.middleware.security.SecurityMiddleware",
    "apps.core.http.middleware.add_response_headers",
    "apps.core.http.routes.dispatch_api_calls",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "apps.core.http.routes.redirect_trailing_slash",
    "apps.core.pages.time_zones.use_reader_zone",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    *SIGN_IN_MIDDLEWARE,
]

# A wheel carries these folders inside the package; a checkout has them beside it.
_package = Path(__file__).resolve().parents[1]
_assets = _package if (_package / "templates").is_dir() else _package.parent
_overrides = [UCAP_TEMPLATE_DIR] if UCAP_TEMPLATE_DIR else []
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [*_overrides, _assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "apps.core.templatetags.portal",
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "apps.core.context_processors.operator",
            ],
        },
    }
]
FORM_RENDERER = "apps.core.pages.forms.Renderer"
CSRF_FAILURE_VIEW = "apps.core.http.errors.csrf_failure"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
# Files are dropped as they arrive, except by a page that takes attachments or has its own handler.
FILE_UPLOAD_HANDLERS = ["apps.cases.attachments.AttachmentUploadHandler"]
STATIC_URL = "/static/"
STATICFILES_DIRS: list[Path | tuple[str, Path]] = [
    _assets / "static",
    *(("operator", folder / "static") for folder in _overrides if (folder / "static").is_dir()),
]
STATICFILES_FINDERS = ["django.contrib.staticfiles.finders.FileSystemFinder"]
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK = {
    "DEFAULT_SCHEMA_CLASS": "apps.core.api.openapi.EndpointSchema",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "UCAP portal",
    "DESCRIPTION": "Verify a crawler's requests, report them, and exclude a site from crawling.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SERVERS": [{"url": UCAP_BASE_URL}],
    "SCHEMA_PATH_PREFIX": r"/(ucap/v1|fleet/v1|staff/api)",
    # Requests refuse unknown members, while answers may gain some.
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {
        "AuthorizationStatus": "apps.tenants.models.AuthorizationStatus",
        "CaseStatus": "apps.cases.states.Status",
        "ReviewStatus": "apps.tenants.models.Decision",
        "DisputeStatus": "apps.tenants.models.DisputeStatus",
        "ExclusionStatus": "apps.exclusions.models.Status",
        "ReportType": "apps.cases.models.ReportType",
    },
}
