"""Refuses the Django and DRF view options that `Endpoint` and `PageView` would ignore.

Both have a `dispatch` of their own, so an option such as `permission_classes` would otherwise look as if
it protected a view and do nothing. Their `as_view` calls these checks, so a mistake stops the URLs loading.
"""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.views import View

# Each maps the names of attributes and methods to what to do instead.
IGNORED_BY_ENDPOINTS = {
    "permission_classes get_permissions check_permissions check_object_permissions permission_required": (
        "Set `permission`, and check objects in the app's `access` module."
    ),
    "throttle_classes throttle_scope get_throttles check_throttles": "Set `rate_limit`.",
    "parser_classes get_parsers": "Set `media_type`, and read `self.body`.",
    "renderer_classes get_renderers content_negotiation_class perform_content_negotiation": (
        "Return an `HttpResponse` for anything but JSON."
    ),
    "serializer_class get_serializer_class": "Call `get_validated_data`, and use `extend_schema`.",
    "queryset filter_backends filterset_class filterset_fields": "Read through the app's `access` module.",
    "pagination_class": "Use `apps.core.api.pagination`.",
    "initial perform_authentication finalize_response": "Do this in the handler, or override `dispatch`.",
    "handle_exception get_exception_handler": "Raise one of `apps.core.problems`.",
    "versioning_class determine_version": "The version is part of the route.",
    "put patch options metadata_class": "The API has only GET, HEAD, POST and DELETE.",
}
IGNORED_BY_PAGES = {
    "permission_required permission_classes": "Set `permission` and `post_permission`.",
    "model queryset context_object_name extra_context": "Override `get_context_data`.",
    "paginate_by paginator_class": "Use `apps.core.api.pagination.get_cursor_page`.",
    "get_template_names render_to_response response_class content_type template_engine": (
        "Set `template_name`, or override `render_page`."
    ),
    "initial get_initial prefix get_prefix get_form get_form_class": (
        "Set `form_class`, and override `get_form_kwargs`."
    ),
    "success_url get_success_url success_message": "Return `self.redirect_to(...)` from `form_valid`.",
    "form_invalid": "Override `render_page`, which shows a form's errors.",
    "put patch delete options": "Pages have only GET, HEAD and POST.",
}
# The `REST_FRAMEWORK` settings that are the defaults for the options above.
IGNORED_DRF_SETTINGS = (
    "DEFAULT_AUTHENTICATION_CLASSES",
    "DEFAULT_FILTER_BACKENDS",
    "DEFAULT_PAGINATION_CLASS",
    "DEFAULT_PARSER_CLASSES",
    "DEFAULT_PERMISSION_CLASSES",
    "DEFAULT_RENDERER_CLASSES",
    "DEFAULT_THROTTLE_CLASSES",
    "DEFAULT_VERSIONING_CLASS",
    "EXCEPTION_HANDLER",
)


def check_view_options(
    view: type[View], base: type[View], initkwargs: Mapping[str, Any], ignored: Mapping[str, str]
) -> None:
    """Raise `ImproperlyConfigured` if `view`, a mixin or an argument of `as_view` sets an ignored option."""
    for mixin in view.__mro__[view.__mro__.index(base) :]:
        if mixin not in base.__mro__ and "dispatch" in vars(mixin):
            raise ImproperlyConfigured(
                f"{view.__name__} lists {mixin.__name__} too late for its `dispatch` to run first. "
                f"List it before {base.__name__}."
            )
    defined = set(initkwargs).union(*(vars(cls) for cls in view.__mro__ if cls not in base.__mro__))
    for names, advice in ignored.items():
        for name in names.split():
            if name in defined:
                raise ImproperlyConfigured(
                    f"{view.__name__} sets `{name}`, which {base.__name__} does not use. {advice}"
                )


def check_drf_settings(**kwargs: Any) -> list[checks.Error]:
    """A system check for the `REST_FRAMEWORK` settings that `Endpoint` would ignore."""
    return [
        checks.Error(f"Endpoint does not use REST_FRAMEWORK[{name!r}].", id="core.E001")
        for name in IGNORED_DRF_SETTINGS
        if name in settings.REST_FRAMEWORK
    ]
