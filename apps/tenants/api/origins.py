from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.pagination import PageQuery, page_of, paginate
from apps.tenants.access import SiteEndpoint
from apps.tenants.models import Claim
from apps.tenants.reach import Reach


class ClaimSerializer(serializers.Serializer[Claim]):
    origin_uuid = serializers.UUIDField(source="uuid")
    origin = serializers.CharField()
    scope = serializers.CharField()
    method = serializers.CharField()
    owned_since = serializers.DateTimeField(source="created_at")


class ClaimList(SiteEndpoint):
    @extend_schema(parameters=[PageQuery], responses=page_of(ClaimSerializer))
    def get(self, request: Request) -> Response:
        """List the tenant's claims that this token covers."""
        claims = Reach(self.caller).claims()
        return paginate(request, claims, self.validated(PageQuery), ClaimSerializer)
