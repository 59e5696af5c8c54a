"""The site API's endpoint that has a robots.txt read again."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.exclusions.actions.robots import refresh_robots
from apps.tenants import sites
from apps.tenants.api.base import SiteEndpoint
from apps.tenants.api.serializers.fields import SitePatternField


class NewRobotsRefreshSerializer(serializers.Serializer[None]):
    origin = SitePatternField(allow_link=True, help_text="An origin, or `*.example.org` for a whole domain.")


class RobotsRefreshSerializer(serializers.Serializer[dict[str, object]]):
    origin = serializers.CharField()
    requested_at = serializers.DateTimeField()


class RobotsRefreshEndpoint(SiteEndpoint):
    @extend_schema(
        tags=["exclusions"], request=NewRobotsRefreshSerializer, responses={202: RobotsRefreshSerializer}
    )
    def post(self, request: Request) -> Response:
        """Have the crawlers read your robots.txt again before their next request to the site.

        Needs `exclusions:write`.
        """
        site = self.get_validated_data(NewRobotsRefreshSerializer)["origin"]
        refresh = refresh_robots(self.caller, site)
        answer = {"origin": sites.pattern(site), "requested_at": refresh.requested_at}
        return Response(RobotsRefreshSerializer(answer).data, 202)
