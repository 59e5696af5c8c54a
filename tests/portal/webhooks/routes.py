from apps.tenants.models import SiteToken
from apps.webhooks.models import Webhook

HOOK = "/ucap/v1/webhooks/{webhook_uuid}"
ROUTES = {
    "GET /ucap/v1/webhooks": ("site", None, None),
    "POST /ucap/v1/webhooks": ("site", "any:write", None),
    f"GET {HOOK}": ("site", None, 404),
    f"DELETE {HOOK}": ("site", "any:write", 404),
    f"POST {HOOK}/rotate": ("site", "any:write", 404),
    f"POST {HOOK}/resume": ("site", "any:write", 404),
    f"POST {HOOK}/test": ("site", "any:write", 404),
    f"GET {HOOK}/deliveries": ("site", None, 404),
    f"POST {HOOK}/deliveries/{{delivery_uuid}}/redeliver": ("site", "any:write", 404),
}


def prepare(request, ids, bodies):
    # The tests' name server has no address for either host, so nothing is dialled.
    token = SiteToken.objects.get(pk=ids["token_uuid"])
    webhook = Webhook.objects.create(
        tenant=token.tenant, lineage=token.lineage, topics=[], sealed_url=b"https://example.org/", secret=b"s"
    )
    delivery = webhook.deliveries.create(type="webhook.test", subject=webhook.uuid, data={}, due_at=None)
    ids |= {"webhook_uuid": webhook.uuid, "delivery_uuid": delivery.uuid}
    bodies["webhooks"] = {"url": "https://hooks.example/"}
