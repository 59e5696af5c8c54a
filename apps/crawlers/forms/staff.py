"""The staff console's forms for crawler classes, fleet tokens and signing keys."""

import re
from typing import Any

from django import forms
from django.utils.text import capfirst

from apps.core.pages.edit_forms import EditForm
from apps.core.pages.forms import Form, LongTextField
from apps.core.problems import Problem
from apps.crawlers import key_files, profiles
from apps.crawlers.models import USE_LABELS, CrawlerClass
from ucap.keys import PrivateKey
from ucap.wire import AgentForm, Platform

# Enough for the most domains that a class may have, each of the maximum length.
MAX_PLATFORMS_LENGTH = 200_000
MAX_ADDRESSES_LENGTH = 100_000

_TWO_ROWS = forms.Textarea({"rows": 2})


class ProfileForm(EditForm):
    """Edits what the bot page says about a class. It has the fields in `profiles.FIELD_CLEANERS`."""

    purpose = LongTextField(label="Why it crawls", required=False, widget=_TWO_ROWS)
    fetches = LongTextField(label="What it requests", required=False, widget=_TWO_ROWS)
    use_of_results = LongTextField(label="What happens to what it fetched", required=False, widget=_TWO_ROWS)
    uses = forms.MultipleChoiceField(
        label="What it uses content for",
        required=False,
        choices=[(use.value, capfirst(label)) for use, label in USE_LABELS.items()],
        widget=forms.CheckboxSelectMultiple,
        help_text="It does not fetch what a site's robots.txt refuses for all of these.",
    )
    user_initiated = forms.BooleanField(
        label="A person asks for each fetch",
        required=False,
        help_text="Exclusions then do not stop it, it ignores Crawl-delay, and its delays below are removed.",
    )
    addresses = LongTextField(
        label="Addresses that it sends from",
        required=False,
        max_length=MAX_ADDRESSES_LENGTH,
        help_text="All of them, as ranges like 192.0.2.0/24. Sites are told that no other address is its.",
        widget=forms.Textarea({"rows": 3, "class": "code", "spellcheck": "false"}),
    )
    user_agent = forms.CharField(
        label="User-Agent",
        required=False,
        help_text="If empty, its robots.txt token and a link to the bot page.",
    )
    robots_token = forms.CharField(
        label="Name in robots.txt",
        help_text="Like SearchBot. No other class may have it, and the User-Agent must contain it.",
        error_messages={"required": "Enter its name in robots.txt"},
    )
    obeys_robots_txt = forms.BooleanField(label="It obeys robots.txt", required=False)
    backs_off = forms.BooleanField(label="It backs off from a host that is failing", required=False)
    renders_pages = forms.BooleanField(
        label="It renders pages",
        required=False,
        help_text="The delays below then count pages. A page's images, scripts and styles follow at once.",
    )
    host_delay_seconds = forms.FloatField(
        label="Seconds between requests to a host, from all its instances together",
        widget=forms.TextInput({"class": "short", "inputmode": "decimal"}),
        error_messages=dict.fromkeys(("required", "invalid"), "Enter a number of seconds, like 1.5"),
    )
    platforms = LongTextField(
        label="Platforms whose hosts share one pace",
        required=False,
        max_length=MAX_PLATFORMS_LENGTH,
        help_text="One on each line, as name | domains | seconds. For example: Shopify | myshopify.com | 1",
        widget=forms.Textarea({"rows": 6, "class": "code", "spellcheck": "false"}),
    )
    signature_agent = forms.ChoiceField(
        label="Form of its Signature-Agent header",
        choices=[
            (AgentForm.STRING.value, "String, which Cloudflare needs"),
            (AgentForm.DICTIONARY.value, "Dictionary, from the newer draft"),
        ],
    )

    def __init__(self, *args: Any, crawler_class: CrawlerClass, **options: Any) -> None:
        initial = {name: getattr(crawler_class, name) for name in profiles.FIELD_CLEANERS}
        initial["platforms"] = "\n".join(
            f"{platform.name} | {', '.join(platform.domains)} | {platform.delay_seconds:g}"
            for platform in crawler_class.conduct.platforms
        )
        self._stored_pace = {
            "host_delay_seconds": crawler_class.host_delay_seconds,
            "platforms": list(crawler_class.conduct.platforms),
        }
        initial["addresses"] = "\n".join(crawler_class.addresses)
        super().__init__(*args, initial=initial, **options)

    def clean_addresses(self) -> list[str]:
        return profiles.split_list(self.cleaned_data["addresses"])

    def clean_platforms(self) -> list[Platform]:
        platforms = []
        for number, line in enumerate(self.cleaned_data["platforms"].split("\n"), start=1):
            try:
                if line.strip():
                    name, domains, seconds = line.rsplit("|", 2)
                    platforms.append(
                        Platform(name.strip(), tuple(re.findall(r"[^\s,;]+", domains)), float(seconds))
                    )
            except ValueError:
                raise forms.ValidationError(f"Write line {number} as name | domains | seconds") from None
        return platforms

    def clean(self) -> None:
        for name, value in self.profile.items():
            try:
                profiles.FIELD_CLEANERS[name](value)
            except Problem as problem:
                self.add_error(name, problem.detail)

    @property
    def profile(self) -> dict[str, Any]:
        """The cleaned profile fields, without those that should get a default.

        These are an empty robots.txt token, and the unedited pace of a class that becomes user-initiated.
        """
        given = {name: value for name, value in self.cleaned_data.items() if name in profiles.FIELD_CLEANERS}
        if given.get("user_initiated") and not self.initial["user_initiated"]:
            for name in profiles.USER_INITIATED_PACE:
                if name in given and given[name] == self._stored_pace[name]:
                    del given[name]
        return {name: value for name, value in given.items() if value or name != "robots_token"}


class NewClassForm(ProfileForm):
    field_order = ["name", "covered"]

    name = forms.CharField(
        help_text="Like search. Sites see it, and it cannot be changed.",
        error_messages={"required": "Enter a name"},
    )
    covered = forms.TypedChoiceField(
        label="Do exclusions stop it? This cannot be changed.",
        widget=forms.RadioSelect,
        choices=[("yes", "Yes, unless a person asks for each fetch"), ("no", "No: it is a trial")],
        coerce=lambda answer: answer == "yes",
        initial="yes",
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, crawler_class=CrawlerClass(), **options)
        self.fields["robots_token"].required = False


class RevocationForm(Form):
    leaked = forms.TypedChoiceField(
        label="Could anyone else have this token?",
        widget=forms.RadioSelect,
        choices=[
            ("yes", "Yes, or not sure: also replace the signing key"),
            ("no", "No: keep the signing key"),
        ],
        coerce=lambda answer: answer == "yes",
        error_messages={"required": "Say whether anyone else could have it"},
    )


class KeyImportForm(Form):
    file = forms.FileField(
        label="Private key",
        help_text="Ed25519, as PEM or JWK.",
        error_messages={"required": "Choose the file that holds only the key"},
    )
    at_once = forms.BooleanField(label="Sites know this key already: sign with it at once", required=False)

    def clean_file(self) -> PrivateKey:
        try:
            return key_files.read_private_key(
                self.cleaned_data["file"].read(key_files.MAX_KEY_FILE_BYTES + 1)
            )
        except Problem as problem:
            raise forms.ValidationError(problem.detail) from None
