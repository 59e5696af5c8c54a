"""The staff API's endpoint for reused request ids."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.api.base import StaffEndpoint
from apps.core.api.pagination import PageQuerySerializer, page_serializer, paginate
from apps.records import access
from apps.records.api.serializers import ReusedIdSerializer


class ReusedIdListEndpoint(StaffEndpoint):
    @extend_schema(parameters=[PageQuerySerializer], responses=page_serializer(ReusedIdSerializer))
    def get(self, request: Request) -> Response:
        """List ids that were recorded for more than one request: a faulty crawler, or a stolen token."""
        return paginate(
            request,
            access.list_reused_ids(self.caller),
            self.get_validated_data(PageQuerySerializer),
            ReusedIdSerializer,
        )
