"""The form for adding a webhook."""

from django import forms

from apps.core.pages.forms import ApiField, Form
from apps.tenants.forms.site.mail_preferences import TOPIC_CHOICES
from apps.tenants.models import Topic
from apps.webhooks.api.serializers import ReceiverURLField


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
        choices=TOPIC_CHOICES,
        initial=Topic.values,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Select at least one topic."},
    )
