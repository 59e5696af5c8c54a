"""Django's admin, for rare configuration. It has no sign-in of its own, and writes only through actions."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any, TypeVar

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver

from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.core.problems import NotFound

M = TypeVar("M", bound=Model)
View = Callable[..., HttpResponse]


class AdminWrapperView(StaffView):
    """Wraps an admin view, so that it needs an administrator's session and second factor."""

    permission = StaffPermission.ADMINISTER
    view: Any = None

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        # Required before the form is shown too, because the admin's forms keep no draft across a redirect.
        if "object_id" in kwargs:
            self.caller.require_second_factor()
        request.caller = self.caller  # type: ignore[attr-defined]
        try:
            response: HttpResponse = self.view(request, **kwargs)
        except (Http404, PermissionDenied):
            raise NotFound from None
        return response.render() if isinstance(response, TemplateResponse) else response

    def has_edit_form(self) -> bool:
        return True

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        self.caller.require_valid_credential()
        self.caller.require_second_factor()
        return self.get(request, **kwargs)


class StaffAdminSite(admin.AdminSite):
    """An admin site that routes only its index and the registered models' pages."""

    index_template = "staff/admin/index.html"
    final_catch_all_view = False

    def admin_view(self, view: View, cacheable: bool = False) -> View:  # type: ignore[override]
        return update_wrapper(AdminWrapperView.as_view(view=view), view)  # type: ignore[return-value]

    def get_urls(self) -> list[URLPattern | URLResolver]:
        # Leave out the admin's sign-in, password and lookup pages.
        return [url for url in super().get_urls() if isinstance(url, URLResolver) or url.name == "index"]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return []

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"settings_pages": self._registry.values()}


class ConfigurationAdmin(admin.ModelAdmin[M]):
    """Lists rows and edits them, in the console's design. `save_model` must call an action."""

    heading: str
    purpose: str
    actions = None
    list_per_page = 50
    show_full_result_count = False
    change_list_template = "staff/admin/list.html"
    change_form_template = "staff/admin/change.html"

    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if (url.name or "").endswith(("_changelist", "_change"))]

    def save_model(self, request: HttpRequest, obj: M, form: Any, change: bool) -> None:
        raise NotImplementedError

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        """Return True, because `AdminWrapperView` admits only administrators."""
        return True

    has_view_permission = has_change_permission

    def has_add_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    has_delete_permission = has_add_permission

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Refuse filters in the query string, which could reveal columns that the page does not show."""
        return False

    def log_change(self, request: HttpRequest, obj: M, message: Any) -> Any:
        """Skip the admin's own log, because the action has written to the audit log."""

    def response_change(self, request: HttpRequest, obj: M) -> HttpResponse:
        self.message_user(request, f"Saved the change to {obj}.", "success")
        return self.response_post_save_change(request, obj)


site = StaffAdminSite(name="admin")
