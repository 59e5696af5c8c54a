"""The public complaint form."""

from django import forms

from apps.cases.forms.fields import MessageField
from apps.cases.forms.site import NewCaseForm
from apps.core.api import fields
from apps.core.pages.forms import ApiField
from apps.tenants.api.serializers.fields import PastedOriginField


class ComplaintForm(NewCaseForm):
    """A report from someone with no account. Its `cleaned_data` are arguments for `open_complaint`."""

    field_order = [
        "origin",
        "type",
        "report_message",
        "since",
        "until",
        "request_uuids",
        "attachments",
        "complainant",
    ]

    origin = ApiField(
        PastedOriginField(),
        label="Site",
        help_text="Like example.org.",
        error_messages={"required": "Enter the site's address."},
    )
    report_message = MessageField(
        "Tell us what happened.",
        label="What happened?",
        help_text="Say what you saw, and what you want us to do. A few lines from your log will help.",
    )
    complainant = ApiField(
        fields.EmailField(),
        label="Your email address",
        help_text="We use it only to answer you.",
        widget=forms.EmailInput(attrs={"autocomplete": "email"}),
        error_messages={"required": "Enter your email address."},
    )
