"""The form for adding one of the staff's webhooks."""

from django import forms

from apps.accounts.events import StaffEventType
from apps.core.pages.forms import Form
from apps.webhooks.forms.site import WebhookForm
from apps.webhooks.models import Format


class StaffWebhookForm(Form):
    url = WebhookForm.base_fields["url"]
    format = forms.ChoiceField(
        choices=Format.choices,
        widget=forms.RadioSelect,
        error_messages={"required": "Choose a format."},
    )
    topics = forms.MultipleChoiceField(
        label="Send news of",
        choices=StaffEventType.choices,
        initial=StaffEventType.values,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Select at least one event."},
    )
