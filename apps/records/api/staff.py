from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.api.base import StaffEndpoint
from apps.core.api.pagination import PageQuery, page_of, paginate
from apps.records import reuse
from apps.records.models import ReusedId


class ReusedIdSerializer(serializers.Serializer[ReusedId]):
    request_uuid = serializers.UUIDField(source="uuid")
    crawler_class = serializers.CharField()
    noticed_at = serializers.DateTimeField(source="created_at")


class ReusedIdList(StaffEndpoint):
    @extend_schema(parameters=[PageQuery], responses=page_of(ReusedIdSerializer))
    def get(self, request: Request) -> Response:
        """List ids that were recorded for more than one request: a faulty crawler, or a stolen token."""
        return paginate(request, reuse.reused_ids(self.caller), self.validated(PageQuery), ReusedIdSerializer)
