"""The staff console's People pages: staff, their tokens, and account recovery."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse
from django.utils.functional import cached_property

from apps.accounts import access, mailbox_trust
from apps.accounts.actions import administration
from apps.accounts.forms import staff as staff_forms
from apps.accounts.models import User
from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPageView


class PeopleView(StaffView):
    template_name = "staff/people/list.html"

    def get_context_data(self) -> dict[str, Any]:
        return {"colleagues": access.list_staff()}

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        form = staff_forms.FindAccountForm(request.GET if "account" in request.GET else None)
        if form.is_valid():
            if user := access.find_user_by_email(self.caller, form.cleaned_data["account"]):
                return self.redirect_to(reverse("staff:person", args=[user.uuid]))
            form.add_error("account", "No account has that address.")
        return self.render_page(form=form)


class AppointStaffView(StaffView, FormPageView):
    template_name = "staff/people/new.html"
    permission = StaffPermission.ADMINISTER
    form_class = staff_forms.AppointStaffForm

    def form_valid(self, form: staff_forms.AppointStaffForm) -> HttpResponse:
        user = administration.appoint_staff(self.caller, **form.cleaned_data)
        return self.redirect_to(
            reverse("staff:people"), f"{user.email} is now staff. We have emailed them how to get in."
        )


class PersonView(StaffView):
    template_name = "staff/people/person.html"
    audited = True

    @cached_property
    def person(self) -> User:
        return access.get_user(self.caller, self.kwargs["person"])

    @property
    def person_url(self) -> str:
        return reverse("staff:person", args=[self.person.uuid])

    def get_context_data(self) -> dict[str, Any]:
        person = self.person
        return {
            "person": person,
            "factor": access.find_second_factor(person),
            "tokens": access.list_staff_tokens(person),
            "distrust_reason": mailbox_trust.find_distrust_reason(person),
            "recovery_allowed": mailbox_trust.is_recovery_allowed_by_staff(person),
            "mailbox_waived": mailbox_trust.is_proof_waived(person),
            "can_recover": access.can_recover_account(self.caller, person),
        }


class PersonFormView(PersonView, FormPageView):
    """The base of pages that confirm an action on one user, and then run it."""

    permission = StaffPermission.ADMINISTER
    audited = False


class ChangeRoleView(PersonFormView):
    template_name = "staff/people/role.html"
    form_class = staff_forms.ChangeRoleForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"initial": {"role": self.person.staff_role}}

    def form_valid(self, form: staff_forms.ChangeRoleForm) -> HttpResponse:
        administration.change_staff_role(self.caller, self.person, form.cleaned_data["role"])
        return self.redirect_to(self.person_url, "The role is changed.")


class DismissStaffView(PersonFormView):
    template_name = "staff/people/remove.html"

    def form_valid(self, form: Form) -> HttpResponse:
        administration.dismiss_staff(self.caller, self.person)
        if self.person == self.caller.user:
            return self.redirect_to(reverse("account"))
        return self.redirect_to(reverse("staff:people"), f"{self.person.email} is no longer staff.")


class IssueTokenView(PersonFormView):
    template_name = "staff/people/token.html"

    def form_valid(self, form: Form) -> HttpResponse:
        token, secret = administration.issue_token_for_colleague(self.caller, self.person)
        return self.render_page(token=token, secret=secret)


class RevokeTokenView(PersonFormView):
    template_name = "staff/people/revoke.html"
    # Anyone may revoke their own.
    permission = post_permission = StaffPermission.READ

    def get_context_data(self) -> dict[str, Any]:
        return super().get_context_data() | {
            "token": access.get_staff_token(self.person, self.kwargs["token"])
        }

    def form_valid(self, form: Form) -> HttpResponse:
        administration.revoke_staff_token(
            self.caller, access.get_staff_token(self.person, self.kwargs["token"])
        )
        return self.redirect_to(self.person_url, "The token is revoked.")


class AllowRecoveryView(PersonFormView):
    template_name = "staff/people/allow_recovery.html"
    permission = post_permission = StaffPermission.DECIDE
    form_class = staff_forms.ReasonForm

    def form_valid(self, form: staff_forms.ReasonForm) -> HttpResponse:
        administration.allow_recovery(self.caller, self.person, form.cleaned_data["reason"])
        return self.redirect_to(self.person_url, "We have emailed them how to get in.")


class WaiveMailboxView(PersonFormView):
    template_name = "staff/people/waive_mailbox.html"
    permission = post_permission = StaffPermission.DECIDE
    form_class = staff_forms.ReasonForm

    def form_valid(self, form: staff_forms.ReasonForm) -> HttpResponse:
        administration.waive_mailbox_proof(self.caller, self.person, form.cleaned_data["reason"])
        return self.redirect_to(
            self.person_url, "For 24 hours they can make one change without their mailbox."
        )


class ResetSecondFactorView(PersonFormView):
    template_name = "staff/people/reset_second_factor.html"
    permission = post_permission = StaffPermission.DECIDE
    form_class = staff_forms.ReasonForm

    def form_valid(self, form: staff_forms.ReasonForm) -> HttpResponse:
        administration.reset_second_factor(self.caller, self.person, form.cleaned_data["reason"])
        return self.redirect_to(self.person_url, "Their second factor is removed.")
