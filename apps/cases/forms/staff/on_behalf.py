"""The form in which staff open a case for someone else."""

from typing import Any

from django import forms

from apps.cases.forms.public import ComplaintForm


class OnBehalfForm(ComplaintForm):
    """Its `cleaned_data` are arguments for `open_case_on_behalf`."""

    field_order = [
        "complainant",
        "mail_receipt",
        "origin",
        "type",
        "report_message",
        "since",
        "until",
        "request_uuids",
        "attachments",
    ]

    mail_receipt = forms.BooleanField(
        label="Mail them a receipt, with a link to the case", required=False, initial=True
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        address, message = self.fields["complainant"], self.fields["report_message"]
        address.label, address.help_text = "Their email address", "Without one, replies reach nobody."
        address.widget.attrs["autocomplete"] = "off"
        address.required = self.fields["origin"].required = False
        message.label, message.help_text = "What they told us", "They can read this at the case's link."
        message.error_messages["required"] = "Write what they told us."

    def clean_complainant(self) -> str:
        return self.cleaned_data["complainant"] or ""
