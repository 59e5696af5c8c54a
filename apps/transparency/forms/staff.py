"""The forms of the staff's transparency page."""

from datetime import date

from django import forms

from apps.core.pages.forms import DATE_FORMATS, Form


class DayField(forms.DateField):
    input_formats = ["%Y-%m-%d", *DATE_FORMATS]
    widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")
    default_error_messages = {
        "required": "Enter a day.",
        "invalid": "Enter the year first or name the month, like 2027-01-31.",
    }


class PeriodForm(Form):
    first_day = DayField()
    last_day = DayField()

    def clean_last_day(self) -> date:
        last_day: date = self.cleaned_data["last_day"]
        if last_day < self.cleaned_data.get("first_day", last_day):
            raise forms.ValidationError("Enter a day that is not before the first.")
        return last_day


class PublishForm(PeriodForm):
    may_repeat = True

    first_day = DayField(widget=forms.HiddenInput)
    last_day = DayField(widget=forms.HiddenInput)


class WithdrawForm(Form):
    withdraw = forms.UUIDField(widget=forms.HiddenInput)
