"""The file field of the forms that write in a case."""

from typing import Any

from django import forms

from apps.cases.actions.attachments import check_message_limits
from apps.cases.attachments import NewFile
from apps.cases.limits import MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS
from apps.core.pages.forms import Form


class MultipleFileInput(forms.FileInput):
    allow_multiple_selected = True


class AttachmentsField(forms.Field):
    widget = MultipleFileInput

    def clean(self, value: Any) -> list[NewFile]:
        uploads = value or []
        if problem := check_message_limits(len(uploads), sum(upload.size for upload in uploads)):
            raise forms.ValidationError(problem)
        return [NewFile(upload.name, upload.read()) for upload in uploads]


class AttachmentsForm(Form):
    """Adds files to a form. Its view sets `takes_attachments`, and passes `files`."""

    attachments = AttachmentsField(
        label="Files",
        required=False,
        help_text=f"Up to {MAX_ATTACHMENTS} files, and {MAX_ATTACHMENT_BYTES // 1024**2} MB together.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A form that was sent is shown again only if it failed, and a browser cannot refill this field.
        if self.files:
            field = self.fields["attachments"]
            field.help_text = f"Your files were not kept, so choose them again. {field.help_text}"
