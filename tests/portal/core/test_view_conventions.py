"""What a Django or DRF developer writes on a view either works or is refused when the URLs load."""

import json

import pytest
from django import forms
from django.contrib.auth.decorators import user_passes_test
from django.contrib.auth.mixins import LoginRequiredMixin, PermissionRequiredMixin
from django.contrib.auth.models import AnonymousUser
from django.core import checks
from django.core.exceptions import ImproperlyConfigured, PermissionDenied
from django.http import Http404
from django.test import RequestFactory, override_settings
from django.utils.decorators import method_decorator
from django.views.generic import DetailView, FormView, ListView, TemplateView
from rest_framework import exceptions
from rest_framework.authentication import SessionAuthentication
from rest_framework.generics import ListAPIView

from apps.core.api.base import Endpoint
from apps.core.pages.views import FormPageView, PageView
from apps.public.api import PublicEndpoint

DRF_OPTIONS = """
    permission_classes get_permissions throttle_classes parser_classes renderer_classes serializer_class
    pagination_class filter_backends initial handle_exception finalize_response put patch
"""
GENERIC_VIEW_OPTIONS = """
    permission_required extra_context get_template_names initial get_initial get_form_class form_invalid
    success_url paginate_by delete
"""


def subclass(*bases, **attributes):
    return type("Example", bases, attributes)


def get(view):
    request = RequestFactory().get("/example", HTTP_HOST="localhost")
    request.user = AnonymousUser()
    return view.as_view()(request)


@pytest.mark.parametrize(
    ("base", "names"), [(PublicEndpoint, DRF_OPTIONS), (FormPageView, GENERIC_VIEW_OPTIONS)]
)
def test_an_ignored_option_is_refused(base, names):
    subclass(base).as_view()
    for name in names.split():
        mixin = type("Mixin", (), {name: None})
        for view in (subclass(base, **{name: None}), subclass(mixin, base), subclass(base, mixin)):
            with pytest.raises(ImproperlyConfigured, match=f"Example sets `{name}`"):
                view.as_view()


def test_an_ignored_argument_of_as_view_is_refused():
    with pytest.raises(ImproperlyConfigured, match="Set `permission`"):
        PublicEndpoint.as_view(permission_classes=[])


@pytest.mark.parametrize(
    "bases",
    [
        (PublicEndpoint, ListAPIView),
        *((PageView, generic) for generic in (TemplateView, ListView, DetailView, FormView)),
        (PermissionRequiredMixin, PageView),
        (PageView, LoginRequiredMixin),
    ],
)
def test_generic_views_and_mixins_that_would_not_run_are_refused(bases):
    with pytest.raises(ImproperlyConfigured):
        subclass(*bases).as_view()


def test_an_endpoint_needs_bearer_authentication_and_a_rate_limit():
    for view in (
        subclass(Endpoint),
        subclass(PublicEndpoint, authentication_classes=[SessionAuthentication]),
    ):
        with pytest.raises(ImproperlyConfigured, match="authentication_classes"):
            view.as_view()
    with pytest.raises(ImproperlyConfigured, match="rate_limit"):
        subclass(Endpoint, authentication_classes=[]).as_view()


def test_a_form_without_the_portals_token_is_refused():
    with pytest.raises(ImproperlyConfigured, match="form_class"):
        subclass(FormPageView, form_class=forms.Form).as_view()


def test_an_ignored_drf_setting_fails_the_system_check():
    assert not checks.run_checks(tags=["drf_settings"])
    with override_settings(REST_FRAMEWORK={"DEFAULT_PERMISSION_CLASSES": []}):
        assert [error.id for error in checks.run_checks(tags=["drf_settings"])] == ["core.E001"]


def test_djangos_sign_in_mixin_and_decorators_work_on_a_page():
    assert get(subclass(LoginRequiredMixin, PageView)).url == "/account/login/?next=/example"
    decorate = method_decorator(user_passes_test(lambda user: False), name="get")
    assert get(decorate(subclass(PageView))).url == "/account/login/?next=/example"


@pytest.mark.parametrize("base", [PublicEndpoint, PageView])
@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (Http404("No Claim matches"), 404, "not_found"),
        (PermissionDenied(), 403, "forbidden"),
        (exceptions.NotFound(), 404, "not_found"),
        (exceptions.PermissionDenied(), 403, "forbidden"),
        (exceptions.NotAuthenticated(), 401, "unauthenticated"),
        (exceptions.ParseError(), 400, "parse_error"),
        (exceptions.Throttled(7), 429, "rate_limited"),
    ],
)
def test_djangos_and_drfs_exceptions_keep_their_status(base, error, status, code):
    def fail(self, request):
        raise error

    response = get(subclass(base, get=fail))
    assert (response.status_code, json.loads(response.content)["code"]) == (status, code)
