"""Pages for signing up, signing in and resetting a password."""

from collections.abc import Callable
from typing import Any

from allauth.account import views as allauth
from allauth.account.stages import LoginStageController
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.template.response import TemplateResponse
from django.urls import reverse

from apps.accounts import hooks, sessions
from apps.accounts.actions import passwords, staff
from apps.accounts.authentication import actor_for
from apps.accounts.forms import account
from apps.accounts.sign_in import SecondFactorStage, sign_in
from apps.core.callers import anonymous_caller
from apps.core.pages.views import PageView
from apps.core.problems import RateLimited


class AllauthWrapperView(PageView):
    """Wraps an allauth view, so that it gets the same rate limits and error pages as our own."""

    view: Callable[..., HttpResponseBase] | None = None

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        assert self.view  # noqa: S101
        response = self.view(request, **kwargs)
        if isinstance(response, TemplateResponse):
            response.render()
            if request.method != "POST":
                response.status_code = 200
            elif response.status_code != RateLimited.status:
                response.status_code = 400
        return response

    post = get


class SignInView(allauth.LoginView):  # type: ignore[misc]
    form_class = account.SignInForm

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if sessions.needs_sign_on(request):
            # After a form is posted, the CSP's form-action would block a redirect to the provider.
            url = self.passthrough_next_url(reverse("account_sso"))
            response = render(request, "account/sign_on.html", {"url": url})
            response["Refresh"] = f"0; url={url}"
            return response
        page: HttpResponseBase = super().dispatch(request, *args, **kwargs)
        return page

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return {**super().get_context_data(**kwargs), "single_sign_on": bool(settings.UCAP_OIDC_ISSUER)}


class RequestLinkView(allauth.PasswordResetView):  # type: ignore[misc]
    """Mails a link to choose a password. It serves both sign-up and password reset."""

    form_class = account.EmailForm

    def form_valid(self, form: account.EmailForm) -> HttpResponse:
        email = form.cleaned_data["email"]
        try:
            sent = passwords.request_password_link(
                anonymous_caller(self.request).actor, email, self.get_next_url()
            )
        except RateLimited as problem:
            form.add_problem(problem)
            context = self.get_context_data(form=form)
            refusal: HttpResponse = self.render_to_response(
                context, status=problem.status, headers=problem.headers
            )
            return refusal
        sessions.record_link_request(self.request, email, sent=sent)
        return HttpResponseRedirect(self.passthrough_next_url(reverse("account_check_email")), status=303)


class LinkSentView(PageView):
    template_name = "account/link_sent.html"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        session = request.session
        if sessions.LINK_SENT_TO not in session:
            return self.redirect_to(reverse("account_reset_password"))
        return self.render_page(
            email=session[sessions.LINK_SENT_TO],
            only_to_an_account=session.get(sessions.LINK_ONLY_TO_AN_ACCOUNT),
        )


class ChoosePasswordView(allauth.PasswordResetFromKeyView):  # type: ignore[misc]
    """Sets a password from a mailed link. It takes any second factor too, so a mailbox is not enough."""

    def get_form(self, form_class: None = None) -> account.ChoosePasswordForm | None:
        data = self.request.POST if self.request.method == "POST" else None
        user = self.reset_user
        return account.ChoosePasswordForm(data, user=user, request=self.request) if user else None

    def form_valid(self, form: account.ChoosePasswordForm) -> HttpResponse:
        user, is_new = form.user, form.user.provisional
        passwords.set_password(actor_for(user, self.request), user, form.cleaned_data["password"])
        response = sign_in(
            self.request, user, self.get_next_url(), method="email", second_factor="code" in form.fields
        )
        if is_new:
            response["Location"] = hooks.after_sign_up(self.request, response["Location"])
        messages.success(self.request, "Your password is set, and you are signed in.")
        return response


class SignInCodeView(PageView):
    """Asks for the second factor of a pending sign-in, which allauth keeps for at most 15 minutes."""

    template_name = "account/code.html"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        stage = LoginStageController.enter(request, SecondFactorStage.key)
        if stage is None:
            return self.redirect_to(reverse("account_login"))
        data = request.POST if request.method == "POST" else None
        form = account.CodeForm(data, user=stage.login.user, request=request)
        if form.is_valid():
            response: HttpResponse = stage.complete()
            return response
        return self.render_page(400 if form.errors else 200, form=form)

    post = get


class StaffLinkView(PageView):
    """Signs staff in by a one-time link. Only a POST uses it up, because scanners and previews open links."""

    template_name = "account/staff_link.html"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return self.render_page(holder=staff.find_sign_in_link_user(request.GET.get("token", "")))

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        user = staff.consume_sign_in_link(request.GET.get("token", ""))
        return sign_in(request, user, None, method="staff_link") if user else self.render_page(410)
