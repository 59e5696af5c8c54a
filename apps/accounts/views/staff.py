"""The console's People desk: staff, their tokens, and help with anyone's account."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.functional import cached_property

from apps.accounts import access, forms, mailbox_trust
from apps.accounts.access import StaffPermission
from apps.accounts.actions import console
from apps.accounts.models import User
from apps.accounts.pages import StaffPage
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPage

DESK = "/staff/people"


class People(StaffPage):
    template = "staff/people/list.html"

    def context(self) -> dict[str, Any]:
        return {"colleagues": access.colleagues()}

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        form = forms.FindAccountForm(request.GET if "account" in request.GET else None)
        if form.is_valid():
            if user := access.account_at(self.caller, form.cleaned_data["account"]):
                return self.done(f"{DESK}/{user.uuid}")
            form.add_error("account", "No account has that address.")
        return self.show(form=form)


class Appoint(StaffPage, FormPage):
    template = "staff/people/new.html"
    permission = StaffPermission.ADMINISTER
    form_class = forms.AppointForm

    def act(self, form: forms.AppointForm) -> HttpResponse:
        user = console.appoint(self.caller, **form.cleaned_data)
        return self.done(DESK, f"{user.email} is now staff. We have emailed them how to get in.")


class Person(StaffPage):
    template = "staff/people/person.html"
    audited = True

    @cached_property
    def person(self) -> User:
        return access.person(self.caller, self.kwargs["person"])

    @property
    def address(self) -> str:
        return f"{DESK}/{self.person.uuid}"

    def context(self) -> dict[str, Any]:
        person = self.person
        return {
            "person": person,
            "address": self.address,
            "factor": access.second_factor_of(person),
            "tokens": access.staff_tokens(person),
            "doubt": mailbox_trust.doubt_about(person),
            "recovery_allowed": mailbox_trust.recovery_is_allowed(person),
            "mailbox_waived": mailbox_trust.proof_is_waived(person),
            "may_help": access.may_help(self.caller, person),
        }


class Step(Person, FormPage):
    """Says what will happen to the person, and then does it."""

    permission = StaffPermission.ADMINISTER
    audited = False


class ChangeRole(Step):
    template = "staff/people/role.html"
    form_class = forms.ChangeRoleForm

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"role": self.person.staff_role}}

    def act(self, form: forms.ChangeRoleForm) -> HttpResponse:
        console.change_role(self.caller, self.person, form.cleaned_data["role"])
        return self.done(self.address, "The role is changed.")


class Dismiss(Step):
    template = "staff/people/remove.html"

    def act(self, form: Form) -> HttpResponse:
        console.dismiss(self.caller, self.person)
        if self.person == self.caller.user:
            return self.done("/account")
        return self.done(DESK, f"{self.person.email} is no longer staff.")


class IssueToken(Step):
    template = "staff/people/token.html"

    def act(self, form: Form) -> HttpResponse:
        token, secret = console.issue_token(self.caller, self.person)
        return self.show(token=token, secret=secret)


class RevokeToken(Step):
    template = "staff/people/revoke.html"
    # Anyone may revoke their own.
    permission = post_permission = StaffPermission.READ

    def context(self) -> dict[str, Any]:
        return super().context() | {"token": access.staff_token(self.person, self.kwargs["token"])}

    def act(self, form: Form) -> HttpResponse:
        console.revoke_token(self.caller, access.staff_token(self.person, self.kwargs["token"]))
        return self.done(self.address, "The token is revoked.")


class AllowRecovery(Step):
    template = "staff/people/allow_recovery.html"
    permission = post_permission = StaffPermission.DECIDE
    form_class = forms.ReasonForm

    def act(self, form: forms.ReasonForm) -> HttpResponse:
        console.allow_recovery(self.caller, self.person, form.cleaned_data["reason"])
        return self.done(self.address, "We have emailed them how to get in.")


class WaiveMailbox(Step):
    template = "staff/people/waive_mailbox.html"
    permission = post_permission = StaffPermission.DECIDE
    form_class = forms.ReasonForm

    def act(self, form: forms.ReasonForm) -> HttpResponse:
        console.waive_mailbox_proof(self.caller, self.person, form.cleaned_data["reason"])
        return self.done(self.address, "For 24 hours they can make one change without their mailbox.")


class ResetSecondFactor(Step):
    template = "staff/people/reset_second_factor.html"
    permission = post_permission = StaffPermission.DECIDE
    form_class = forms.ReasonForm

    def act(self, form: forms.ReasonForm) -> HttpResponse:
        console.reset_second_factor(self.caller, self.person, form.cleaned_data["reason"])
        return self.done(self.address, "Their second factor is removed.")
