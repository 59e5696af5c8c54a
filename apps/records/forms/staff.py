"""The staff's record search form."""

from django import forms

from apps.core.pages.forms import ApiField
from apps.records.forms.base import PeriodForm, RequestIdField
from apps.tenants.api.serializers.fields import SitePatternField
from ucap.wire import MAX_JOB_LENGTH


class StaffSearchForm(PeriodForm):
    """A search by request id, origin or job. At least one is required."""

    field_order = ["id", "origin", "job"]
    id = RequestIdField(label="Request id", required=False)
    origin = ApiField(
        SitePatternField(allow_link=True),
        label="Origin or *.domain",
        required=False,
        widget=forms.TextInput({"placeholder": "example.org"}),
    )
    job = forms.CharField(required=False, max_length=MAX_JOB_LENGTH)

    def clean(self) -> None:
        super().clean()
        if not self.errors and not any(self.cleaned_data[name] for name in self.field_order):
            self.add_error(None, "Enter a request id, an origin or a job.")
