"""Forms for an organisation's name, contact, roles and invitations."""

from typing import Any

from django import forms
from django.db.models import QuerySet

from apps.accounts.forms.fields import email_field
from apps.core.pages.edit_forms import EditForm
from apps.core.pages.forms import Form
from apps.tenants.models import Membership, Role

ROLE_CHOICES = [
    (Role.READ_ONLY, "Read-only: can see sites, traffic, cases and exclusions"),
    (Role.MEMBER, "Member: can also add and remove sites, report, exclude and make API tokens"),
    (Role.OWNER, "Owner: can also manage people and settings, and delete the organisation"),
]


class NameForm(EditForm):
    name = forms.CharField(
        label="Name",
        help_text="Leave it empty to go by the name of your first site.",
        required=False,
        max_length=80,
    )

    def clean_name(self) -> str:
        return " ".join(self.cleaned_data["name"].split())


class ContactForm(EditForm):
    contact = forms.ChoiceField(
        label="Contact address",
        help_text="We write here about your sites, cases and exclusions. It must be a member's.",
        error_messages=dict.fromkeys(["required", "invalid_choice"], "Choose one of the members."),
    )

    def __init__(self, *args: Any, members: QuerySet[Membership], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._members = {member.user.email: member for member in members.order_by("user__email")}
        choices = [("", "Choose a member"), *((address, address) for address in self._members)]
        self.fields["contact"].choices = choices  # type: ignore[attr-defined]

    def clean_contact(self) -> Membership:
        return self._members[self.cleaned_data["contact"]]


class RoleForm(Form):
    role = forms.ChoiceField(
        choices=ROLE_CHOICES,
        initial=Role.MEMBER,
        widget=forms.RadioSelect,
        error_messages={"required": "Choose a role."},
    )


class ChangeRoleForm(EditForm, RoleForm):
    pass


class InvitationForm(RoleForm):
    field_order = ["email", "role"]
    # Inviting someone again renews their invitation.
    may_repeat = True

    email = email_field(autocomplete="off")


class AnswerForm(Form):
    answer = forms.ChoiceField(choices=[("accept", "Accept"), ("decline", "Decline")])
