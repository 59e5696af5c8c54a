"""Settings: the organisation's details and its people."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.functional import cached_property

from apps.core.api.pagination import get_cursor_page
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPageView
from apps.tenants import access, actions
from apps.tenants.access import MANAGE
from apps.tenants.forms.site.members import ChangeRoleForm, ContactForm, InvitationForm, NameForm
from apps.tenants.models import Invitation, Membership
from apps.tenants.views.base import SiteView


class SettingsRedirectView(SiteView):
    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return HttpResponseRedirect(self.site_url("organisation"))


class OrganisationSettingsView(SiteView):
    template_name = "site/organisations/details.html"

    def get_context_data(self) -> dict[str, Any]:
        return {
            "name_form": self.get_form_or_draft(NameForm, **self._name_options()),
            "contact_form": self.get_form_or_draft(ContactForm, **self._contact_options()),
            "me": self.caller.membership,
        }

    def has_edit_form(self) -> bool:
        return True

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        self.caller.tenant.refresh_from_db()
        if request.POST.get("form") == ContactForm.__name__:
            form = ContactForm(request.POST, **self._contact_options())
            return self.submit_form(form, self.change_contact, "contact_form")
        return self.submit_form(NameForm(request.POST, **self._name_options()), self.rename, "name_form")

    def _name_options(self) -> dict[str, Any]:
        return {"initial": {"name": self.caller.tenant.name}}

    def _contact_options(self) -> dict[str, Any]:
        return {
            "initial": {"contact": self.caller.tenant.contact_email},
            "members": access.list_members(self.caller),
        }

    def rename(self, form: NameForm) -> HttpResponse:
        actions.rename_organisation(self.caller, form.cleaned_data["name"])
        return self.redirect_to(self.request.path, "The name is saved.")

    def change_contact(self, form: ContactForm) -> HttpResponse:
        contact = form.cleaned_data["contact"]
        actions.change_contact(self.caller, contact)
        return self.redirect_to(self.request.path, f"We now write to {contact.user.email}.")


class MemberListView(SiteView):
    template_name = "site/organisations/members.html"

    def get_context_data(self) -> dict[str, Any]:
        return {
            "page": get_cursor_page(self.request, access.list_members(self.caller), oldest_first=True),
            "invitations": access.list_sent_invitations(self.caller) if self.caller.can(MANAGE) else (),
            "me": self.caller.membership,
        }


class BaseMemberView(SiteView, FormPageView):
    @cached_property
    def member(self) -> Membership:
        return access.get_member(self.caller, self.kwargs["member"])

    def get_context_data(self) -> dict[str, Any]:
        return {
            "member": self.member,
            "is_me": self.member == self.caller.membership,
            "is_last_owner": access.is_last_owner(self.member),
        }


class MemberRoleView(BaseMemberView):
    template_name = "site/organisations/member.html"
    form_class = ChangeRoleForm
    permission = MANAGE

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"initial": {"role": self.member.role}}

    def form_valid(self, form: ChangeRoleForm) -> HttpResponse:
        actions.change_role(self.caller, self.member, form.cleaned_data["role"])
        return self.redirect_to(self.site_url("members"), f"The role of {self.member.user.email} is saved.")


class MemberRemoveView(BaseMemberView):
    template_name = "site/organisations/remove.html"
    # Anyone may leave. `access.get_member` keeps the removal of others to owners.
    post_permission = None

    def form_valid(self, form: Form) -> HttpResponse:
        actions.end_membership(self.caller, self.member)
        if self.member == self.caller.membership:
            return self.redirect_to(reverse("organisations"), f"You have left {self.caller.tenant}.")
        return self.redirect_to(self.site_url("members"), f"You have removed {self.member.user.email}.")


class InvitationCreateView(SiteView, FormPageView):
    template_name = "site/organisations/invite.html"
    form_class = InvitationForm
    permission = MANAGE

    def form_valid(self, form: InvitationForm) -> HttpResponse:
        email = form.cleaned_data["email"]
        if actions.invite_member(self.caller, email, form.cleaned_data["role"]):
            message = f"We have emailed an invitation to {email}."
        else:
            message = (
                f"{email} is invited, but we cannot email them again today. Send them the link yourself."
            )
        return self.redirect_to(self.site_url("members"), message)


class SentInvitationView(SiteView, FormPageView):
    template_name = "site/organisations/sent.html"
    permission = MANAGE

    @cached_property
    def invitation(self) -> Invitation:
        return access.get_sent_invitation(self.caller, self.kwargs["invitation"])

    def get_context_data(self) -> dict[str, Any]:
        return {"invitation": self.invitation}

    def form_valid(self, form: Form) -> HttpResponse:
        actions.revoke_invitation(self.caller, self.invitation)
        return self.redirect_to(self.site_url("members"), f"{self.invitation.email} is no longer invited.")
