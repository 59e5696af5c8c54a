"""Serializers of a case's files, for the site API and the staff API."""

from base64 import b64decode, b64encode
from typing import Any

from rest_framework import serializers

from apps.cases.attachments import NewFile
from apps.cases.limits import MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS
from apps.cases.models import Attachment


class AttachmentSerializer(serializers.Serializer[Any]):
    attachment_uuid = serializers.UUIDField(source="uuid")
    name = serializers.CharField()
    size = serializers.IntegerField(help_text="In bytes.")


class AttachmentContentSerializer(AttachmentSerializer):
    content = serializers.SerializerMethodField(help_text="The file, in base64.")

    def get_content(self, attachment: Attachment) -> str:
        return b64encode(attachment.content).decode()


class Base64Field(serializers.CharField):
    def run_validation(self, data: Any = serializers.empty) -> Any:
        if not isinstance(data, str):
            raise serializers.ValidationError("Give the file in base64.")
        try:
            # The `base64` command breaks its lines.
            return b64decode(data.replace("\n", "").replace("\r", "").strip(), validate=True)
        except ValueError:
            raise serializers.ValidationError("This is not base64.") from None


class NewFileSerializer(serializers.Serializer[None]):
    name = serializers.CharField(max_length=1000)
    content = Base64Field(help_text="The file, in base64.")

    def validate(self, attrs: dict[str, Any]) -> NewFile:
        return NewFile(**attrs)


class WithFilesSerializer(serializers.Serializer[None]):
    attachments = serializers.ListField(
        child=NewFileSerializer(),
        max_length=MAX_ATTACHMENTS,
        default=list,
        help_text=f"At most {MAX_ATTACHMENT_BYTES // 1024**2} MiB together, before encoding.",
    )
