"""The base of the endpoints that take a case's files."""

from typing import Any

from rest_framework.serializers import BaseSerializer

from apps.cases.limits import MAX_ATTACHMENT_BYTES, MAX_MESSAGE_LENGTH
from apps.core.api.base import Endpoint
from apps.core.problems import TooLarge


class TakesFilesEndpoint(Endpoint):
    # Base64 adds a third, and its line ends a little more.
    max_body_bytes = MAX_ATTACHMENT_BYTES * 3 // 2

    def get_validated_data(self, serializer_class: type[BaseSerializer[Any]]) -> dict[str, Any]:
        # Millions of tiny values would take far more memory than files do. Base64 has neither character.
        if self.body.count(b",") + self.body.count(b"[") > 3 * MAX_MESSAGE_LENGTH:
            raise TooLarge("The body has too many values.")
        return super().get_validated_data(serializer_class)
