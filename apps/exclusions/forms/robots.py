"""The form that has a robots.txt read again."""

from collections.abc import Iterable
from typing import Any

from django import forms

from apps.core.pages.forms import Form
from apps.tenants import sites


class RobotsRefreshForm(Form):
    site = forms.ChoiceField(error_messages=dict.fromkeys(("required", "invalid_choice"), "Choose your site"))

    def __init__(self, *args: Any, site_keys: Iterable[str], **options: Any) -> None:
        super().__init__(*args, **options)
        self._keys = {sites.pattern(key): key for key in site_keys}
        choices = [(value, sites.describe(key).removeprefix("https://")) for value, key in self._keys.items()]
        self.fields["site"].choices = choices  # type: ignore[attr-defined]

    def clean_site(self) -> str:
        return self._keys[self.cleaned_data["site"]]
