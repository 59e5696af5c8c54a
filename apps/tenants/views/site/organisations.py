"""The way in: a person's organisations, and invitations to others."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from apps.accounts.views.base import UserView
from apps.core.pages.views import FormPageView
from apps.tenants import access
from apps.tenants.access import MemberCaller
from apps.tenants.actions import enrollment, invitations, organisations
from apps.tenants.forms.site.members import AnswerForm
from apps.tenants.forms.site.sites import NewSiteForm
from apps.tenants.models import Method


class PortalRedirectView(UserView):
    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        memberships = list(access.list_memberships(self.caller)[:2])
        if len(memberships) > 1 or access.list_received_invitations(self.caller).exists():
            return HttpResponseRedirect("/organisations")
        if memberships:
            return HttpResponseRedirect(memberships[0].tenant.home)
        return HttpResponseRedirect("/staff/" if self.caller.user.staff_role else "/organisations/new")


class OrganisationListView(UserView):
    template_name = "site/organisations/list.html"

    def get_context_data(self) -> dict[str, Any]:
        memberships = access.list_memberships(self.caller)
        return {
            "memberships": sorted(memberships, key=lambda each: str(each.tenant).casefold()),
            "invitations": access.list_received_invitations(self.caller),
        }


class OrganisationCreateView(UserView, FormPageView):
    """Asks only for a site, whose name will do for the organisation."""

    template_name = "site/organisations/new.html"
    form_class = NewSiteForm

    def get_context_data(self) -> dict[str, Any]:
        return {"has_others": access.list_memberships(self.caller).exists()}

    def form_valid(self, form: NewSiteForm) -> HttpResponse:
        tenant = organisations.create_organisation(self.caller, form.site)
        attempt = enrollment.start_or_resume_authorization(
            MemberCaller(self.request, tenant.uuid), form.site, Method.DNS
        )
        return self.redirect_to(f"{tenant.home}sites/attempts/{attempt.uuid}")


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
        invitations.answer_invitation(self.caller, invitation, accept=accept)
        if accept:
            return self.redirect_to(invitation.tenant.home, f"You have joined {invitation.tenant}.")
        return self.redirect_to("/organisations", "You have declined the invitation.")
