from typing import Any

from rest_framework import routers, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from benchmarks.drf_peer.models import AuditEntry, Record


class RecordSerializer(serializers.ModelSerializer):
    # Declared, so that it has no uniqueness check, which would cost a query for each line.
    request_uuid = serializers.UUIDField()

    class Meta:
        model = Record
        exclude = ["origin"]


class Records(viewsets.ModelViewSet):
    queryset = Record.objects.all()
    serializer_class = RecordSerializer

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        AuditEntry.objects.create(actor=request.user.pk, call=request.path)

    def create(self, request: Request) -> Response:
        batch = RecordSerializer(data=request.data, many=True)
        batch.is_valid(raise_exception=True)
        records = (Record(**line, origin=line["url"].split("/")[2]) for line in batch.validated_data)
        return Response({"accepted": len(Record.objects.bulk_create(records))})


router = routers.SimpleRouter(trailing_slash=False)
router.register("requests", Records)
urlpatterns = router.urls
