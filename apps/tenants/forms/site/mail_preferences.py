"""The form in which a member chooses what to get mail about."""

from django import forms

from apps.core.pages.edit_forms import EditForm
from apps.tenants.models import Topic

TOPIC_CHOICES = [
    (Topic.CASES, "Cases: a report is received, gets a reply or changes status"),
    (Topic.EXCLUSIONS, "Exclusions: one takes effect, ends, is rejected or is broken"),
    (Topic.OWNERSHIP, "Ownership: a proof is missing, or someone else claims one of your sites"),
]


class MailPreferencesForm(EditForm):
    topics = forms.MultipleChoiceField(
        label="Email me about", choices=TOPIC_CHOICES, widget=forms.CheckboxSelectMultiple, required=False
    )
