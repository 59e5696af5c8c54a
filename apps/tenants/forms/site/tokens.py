"""The form that creates an API token."""

import re
from datetime import timedelta
from typing import Any

from django import forms
from django.utils import timezone
from rest_framework import serializers

from apps.core.pages.forms import Form
from apps.tenants.actions import TOKEN_LIFETIME, TokenSpec
from apps.tenants.api.serializers.fields import NetworkField, SitePatternField
from apps.tenants.models import DEFAULT_PERMISSIONS, Permission
from apps.tenants.models.tokens import MAX_NETWORKS, MAX_TOKEN_SITES

PERMISSION_LABELS: dict[str, str] = {
    Permission.READ_REQUESTS: "Read and check requests",
    Permission.READ_REPORTS: "Read reports",
    Permission.READ_EXCLUSIONS: "Read exclusions",
    Permission.WRITE_REPORTS: "Read and file reports, and ask for history or redaction",
    Permission.WRITE_EXCLUSIONS: "Read, make and revoke exclusions",
    Permission.WRITE_ORIGINS: "Add, remove and hand over sites",
    Permission.WRITE_TOKENS: "Make narrower tokens",
}


class MultipleValuesField(forms.CharField):
    """Values on separate lines, or separated by commas or spaces. An API field validates each one."""

    widget = forms.Textarea({"rows": 2, "class": "code", "spellcheck": "false"})

    def __init__(self, value_field: serializers.CharField, limit: int, **kwargs: Any) -> None:
        super().__init__(required=False, **kwargs)
        self._value_field, self._limit = value_field, limit

    def clean(self, value: Any) -> list[str] | None:
        text = super().clean(value)
        words = re.findall(r"[^\s,;\ufeff]+", text)
        # Text that holds no value is refused, since ignoring it would leave the token unrestricted.
        if len(words) > self._limit or (text and not words):
            raise forms.ValidationError(f"Enter from 1 to {self._limit:,} of them, or leave this empty.")
        return list(dict.fromkeys(map(self._read, words))) or None

    def _read(self, word: str) -> str:
        try:
            return str(self._value_field.run_validation(word))
        except serializers.ValidationError as error:
            raise forms.ValidationError([f"{word[:100]}: {detail}" for detail in error.detail]) from None


class TokenForm(Form):
    name = forms.CharField(
        help_text="What will use it, like Deploy script.",
        max_length=100,
        error_messages={"required": "Enter a name for the token."},
    )
    permissions = forms.MultipleChoiceField(
        label="What can it do?",
        help_text="Any token can list your sites. One that writes can also add webhooks and recheck proofs.",
        choices=[(name, f"{words} ({name})") for name, words in PERMISSION_LABELS.items()],
        initial=DEFAULT_PERMISSIONS,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one thing."},
    )
    sites = MultipleValuesField(
        SitePatternField(allow_link=True),
        MAX_TOKEN_SITES,
        label="Only these sites",
        help_text="One on each line, like www.example.org or *.example.org. "
        "Leave it empty for all your sites, now and later.",
    )
    networks = MultipleValuesField(
        NetworkField(),
        MAX_NETWORKS,
        label="Only from these networks",
        help_text="One on each line, like 192.0.2.0/24. Leave it empty to allow any address.",
    )
    days = forms.TypedChoiceField(
        label="When does it expire?",
        choices=[
            (1, "In a day"),
            (7, "In 7 days"),
            (30, "In 30 days"),
            (TOKEN_LIFETIME.days, f"{TOKEN_LIFETIME.days} days after it was made or last rotated"),
        ],
        coerce=int,
        initial=TOKEN_LIFETIME.days,
        widget=forms.RadioSelect,
        error_messages={"required": "Choose when it expires."},
    )
    holder = forms.ChoiceField(
        label="Whose is it?",
        choices=[
            ("member", "Mine: it ends if I leave, and narrows with my role"),
            ("organisation", "The organisation's: it works whoever comes and goes"),
        ],
        initial="member",
        widget=forms.RadioSelect,
        error_messages={"required": "Choose whose token it is."},
    )

    def __init__(self, *args: Any, may_share: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not may_share:
            del self.fields["holder"]

    @property
    def shared(self) -> bool:
        return self.cleaned_data.get("holder") == "organisation"

    def to_spec(self) -> TokenSpec:
        chosen = self.cleaned_data
        lifetime = timedelta(days=chosen["days"])
        return TokenSpec(
            name=chosen["name"],
            permissions=chosen["permissions"],
            sites=chosen["sites"],
            allowed_networks=chosen["networks"],
            expires_at=None if lifetime == TOKEN_LIFETIME else timezone.now() + lifetime,
        )
