"""The forms of the staff's ownership pages."""

from uuid import UUID

from django import forms

from apps.accounts.forms.fields import email_field
from apps.accounts.forms.staff import ReasonForm
from apps.core.mail.addresses import canonical_email
from apps.core.pages.forms import Form, LongTextField, TimeField
from apps.tenants.forms.site.sites import MAX_PASTED_LENGTH, clean_provable_address
from apps.tenants.models.claims import MAX_REASON_LENGTH


def _reason(readers: str) -> LongTextField:
    return LongTextField(
        label="Reason",
        help_text=readers,
        max_length=MAX_REASON_LENGTH,
        error_messages={"required": "Give the reason for your decision."},
    )


class DisputeDecisionForm(Form):
    winner = forms.ChoiceField(
        label="Who gets the site?",
        choices=[
            ("holder", "The holder keeps it"),
            ("challenger", "It passes to the challenger, once we see their proof again"),
        ],
        widget=forms.RadioSelect,
        error_messages={"required": "Choose the holder or the challenger."},
    )
    message = _reason("Both sides read this. Do not tell either who the other is.")


class HistoryDecisionForm(Form):
    grant = forms.TypedChoiceField(
        label="Do you grant it?",
        choices=[("yes", "Grant it"), ("no", "Refuse it")],
        coerce="yes".__eq__,
        widget=forms.RadioSelect,
        error_messages={"required": "Choose to grant or refuse it."},
    )
    since = TimeField(
        label="Grant only since",
        help_text="To grant less than was asked for. In UTC, like 2027-01-31 09:30.",
        required=False,
        widget=forms.TextInput({"class": "short"}),
    )
    include_other_owners = forms.BooleanField(
        label="Include the time of the other owners: I have checked that they are the same organisation",
        required=False,
    )
    message = _reason("The organisation reads this.")


class OwnerForm(ReasonForm):
    field_order = ["email", "reason"]
    email = email_field("Address of their account", "off")


class FindForm(Form):
    q = forms.CharField(label="Id, host or email address", required=False, max_length=MAX_PASTED_LENGTH)

    def clean_q(self) -> dict[str, object]:
        """Return the search as keyword arguments for `access.search_tenants`."""
        text = self.cleaned_data["q"]
        if not text:
            return {}
        for name, read in (("uuid", UUID), ("email", canonical_email), ("host", _host)):
            try:
                return {name: read(text)}
            except (ValueError, forms.ValidationError):
                continue
        raise forms.ValidationError("Enter a whole id, a host like example.org, or an email address.")


def _host(text: str) -> str:
    return clean_provable_address(text).target.host
