from django import forms

from apps.core.pages.edit_forms import EditForm
from apps.core.pages.forms import ApiField, Form
from apps.tenants.events import Topic
from apps.webhooks.api.serializers import ReceiverURLField

TOPICS = [
    (Topic.CASES, "Cases: a report is received, gets a reply or changes status"),
    (Topic.EXCLUSIONS, "Exclusions: one takes effect, ends, is rejected or is broken"),
    (Topic.OWNERSHIP, "Ownership: a proof is missing, or someone else claims one of your sites"),
]


class MailForm(EditForm):
    topics = forms.MultipleChoiceField(
        label="Email me about", choices=TOPICS, widget=forms.CheckboxSelectMultiple, required=False
    )


class WebhookForm(Form):
    url = ApiField(
        ReceiverURLField(),
        label="Address",
        help_text="Where we send each message, such as https://example.org/hooks/crawler.",
        error_messages={"required": "Enter the address to send messages to."},
        widget=forms.TextInput({"inputmode": "url", "spellcheck": "false", "autocomplete": "off"}),
    )
    topics = forms.MultipleChoiceField(
        label="Send news of",
        choices=TOPICS,
        initial=Topic.values,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Select at least one topic."},
    )
