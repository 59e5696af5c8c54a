"""Pages that list and create a user's organisations, and answer invitations."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse

from apps.accounts.views.base import UserView
from apps.core.pages.views import FormPageView
from apps.tenants import access, actions
from apps.tenants.access import MemberCaller
from apps.tenants.forms.site.members import AnswerForm
from apps.tenants.forms.site.sites import NewSiteForm
from apps.tenants.models import Method


class PortalRedirectView(UserView):
    """Redirects to the user's only organisation, or to the page on which they choose or create one."""

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        memberships = list(access.list_memberships(self.caller)[:2])
        if len(memberships) > 1 or access.list_received_invitations(self.caller).exists():
            return HttpResponseRedirect(reverse("organisations"))
        if memberships:
            return HttpResponseRedirect(reverse("site:overview", args=[memberships[0].tenant_id]))
        return HttpResponseRedirect(
            reverse("staff:queue") if self.caller.user.staff_role else reverse("organisation_new")
        )


class OrganisationListView(UserView):
    template_name = "site/organisations/list.html"

    def get_context_data(self) -> dict[str, Any]:
        memberships = access.list_memberships(self.caller)
        return {
            "memberships": sorted(memberships, key=lambda each: str(each.tenant).casefold()),
            "invitations": access.list_received_invitations(self.caller),
        }


class OrganisationCreateView(UserView, FormPageView):
    """Creates an organisation from the address of its first site, which also names it."""

    template_name = "site/organisations/new.html"
    form_class = NewSiteForm

    def get_context_data(self) -> dict[str, Any]:
        return {"has_others": access.list_memberships(self.caller).exists()}

    def form_valid(self, form: NewSiteForm) -> HttpResponse:
        tenant = actions.create_organisation(self.caller, form.site)
        attempt = actions.start_or_resume_authorization(
            MemberCaller(self.request, tenant.uuid), form.site, Method.DNS
        )
        return self.redirect_to(reverse("site:attempt", args=[tenant.uuid, attempt.uuid]))


class ReceivedInvitationView(UserView, FormPageView):
    template_name = "site/organisations/invitation.html"
    form_class = AnswerForm

    def render_page(self, status: int = 200, **extra: Any) -> HttpResponse:
        invitation = (
            access.list_received_invitations(self.caller).filter(uuid=self.kwargs["invitation"]).first()
        )
        return super().render_page(status if invitation else 404, invitation=invitation, **extra)

    def form_valid(self, form: AnswerForm) -> HttpResponse:
        invitation = access.get_received_invitation(self.caller, self.kwargs["invitation"])
        accept = form.cleaned_data["answer"] == "accept"
        actions.answer_invitation(self.caller, invitation, accept=accept)
        if accept:
            return self.redirect_to(
                reverse("site:overview", args=[invitation.tenant_id]), f"You have joined {invitation.tenant}."
            )
        return self.redirect_to(reverse("organisations"), "You have declined the invitation.")
