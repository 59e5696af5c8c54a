"""The shortest way from the bot page to a site's proof. It signs the visitor up on the way."""

from typing import Any
from urllib.parse import urlencode, urlsplit

from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.urls import reverse

from apps.accounts import sessions
from apps.accounts.actions import request_password_link
from apps.accounts.authentication import UserCaller
from apps.core.callers import Caller
from apps.core.pages.views import FormPageView
from apps.core.problems import Problem
from apps.tenants import access, actions, sites
from apps.tenants.access import MemberCaller
from apps.tenants.forms.public import StopForm
from apps.tenants.models import Method


class StopView(FormPageView):
    """Takes a site and, from someone who is not signed in, an address to mail a sign-up link to."""

    template_name = "public/stop.html"
    form_class = StopForm

    def authenticate(self) -> Caller:
        return (
            _get_user_caller(self.request) if self.request.user.is_authenticated else super().authenticate()
        )

    def get_form_kwargs(self) -> dict[str, Any]:
        initial = {"site": self.request.GET.get("site", "")}
        return {"signed_in": self.request.user.is_authenticated, "initial": initial}

    def form_valid(self, form: StopForm) -> HttpResponse:
        site = form.cleaned_data["site"]
        if self.request.user.is_authenticated:
            return self.redirect_to(_start_proof(self.request, site))
        email, next_path = (
            form.cleaned_data["email"],
            f"{reverse('stop')}?{urlencode({'site': _spell(site)})}",
        )
        sent = request_password_link(self.caller.actor, email, next_path)
        sessions.record_link_request(self.request, email, sent=sent)
        return self.redirect_to(f"{reverse('account_check_email')}?{urlencode({'next': next_path})}")


def continue_after_sign_up(request: HttpRequest, next_path: str) -> str:
    """Return where a new user goes: to the proof of the site that they gave to `StopView`, if they did."""
    url = urlsplit(next_path)
    form = StopForm(QueryDict(url.query), signed_in=True)
    if url.path != reverse("stop") or not form.is_valid():
        return next_path
    try:
        return _start_proof(request, form.cleaned_data["site"])
    except Problem:
        # The form shows the reason when it is sent again.
        return next_path


@transaction.atomic
def _start_proof(request: HttpRequest, site: str) -> str:
    """Start or resume the proof of a site, unless the user has it already. Return the page to go on at."""
    user = _get_user_caller(request)
    members = [MemberCaller(request, each.tenant_id) for each in access.list_memberships(user)]
    for member in members:
        # Someone who could prove only one name must not be asked for the whole domain again.
        keys = [site, *sites.main_addresses(site)]
        if owned := next((key for key in keys if access.find_own_claim(member, key)), None):
            query = urlencode({"url": sites.pattern(owned)})
            return f"{reverse('site:exclusion_new', args=[member.tenant_id])}?{query}"
    if len(members) > 1 or access.list_received_invitations(user).exists():
        return reverse("organisations")
    member = members[0] if members else MemberCaller(request, actions.create_organisation(user, site).uuid)
    attempt = actions.start_or_resume_authorization(member, site, Method.DNS)
    return reverse("site:attempt", args=[member.tenant_id, attempt.uuid])


def _get_user_caller(request: HttpRequest) -> UserCaller:
    return UserCaller(sessions.get_signed_in_user(request), request)


def _spell(site: str) -> str:
    return sites.origin_of(site).removeprefix("https://")
