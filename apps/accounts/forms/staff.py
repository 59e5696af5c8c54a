"""Forms of the staff console's People pages."""

from django import forms

from apps.accounts.forms.fields import email_field
from apps.accounts.models import StaffRole
from apps.core.pages.edit_forms import EditForm
from apps.core.pages.forms import Form, LongTextField

ROLES = [
    (StaffRole.TRIAGER, "Triager: works cases"),
    (StaffRole.LEAD, "Lead: also decides disputes and requests, and helps with accounts"),
    (StaffRole.ADMINISTRATOR, "Administrator: also manages staff and configuration"),
    (StaffRole.AUDITOR, "Auditor: reads, and changes nothing"),
]


class RoleForm(Form):
    role = forms.TypedChoiceField(
        choices=ROLES,
        coerce=StaffRole,
        widget=forms.RadioSelect,
        error_messages={"required": "Choose a role"},
    )


class ChangeRoleForm(EditForm, RoleForm):
    """A RoleForm that is refused if the role has changed since the page was opened."""


class AppointStaffForm(RoleForm):
    email = email_field(autocomplete="off")
    field_order = ["email", "role"]


class FindAccountForm(Form):
    account = email_field("Their email address", "off")


class ReasonForm(Form):
    """Asks staff how they checked a user's identity, for the audit log."""

    reason = LongTextField(
        label="How did you check who is asking?",
        help_text="This goes in the audit log.",
        max_length=1000,
        error_messages={"required": "Say how you checked"},
    )
