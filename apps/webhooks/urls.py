from django.urls import path

from apps.core.http.routes import Routes
from apps.webhooks.api import site as site_api
from apps.webhooks.views import site as site_views

routes = Routes(
    site_api=[
        path("webhooks", site_api.WebhookList.as_view(), name="webhooks"),
        path("webhooks/<id:webhook_uuid>", site_api.WebhookDetail.as_view(), name="webhook"),
        path("webhooks/<id:webhook_uuid>/rotate", site_api.SecretRotation.as_view(), name="webhook_rotate"),
        path("webhooks/<id:webhook_uuid>/resume", site_api.Resumption.as_view(), name="webhook_resume"),
        path("webhooks/<id:webhook_uuid>/test", site_api.TestMessage.as_view(), name="webhook_test"),
        path(
            "webhooks/<id:webhook_uuid>/deliveries",
            site_api.DeliveryList.as_view(),
            name="webhook_deliveries",
        ),
        path(
            "webhooks/<id:webhook_uuid>/deliveries/<id:delivery_uuid>/redeliver",
            site_api.Redelivery.as_view(),
            name="webhook_delivery_redeliver",
        ),
    ],
    site_pages=[
        path("settings/notifications", site_views.Notifications.as_view(), name="notifications"),
        path("settings/webhooks/new", site_views.NewWebhook.as_view(), name="webhook_new"),
        path("settings/webhooks/<id:webhook>", site_views.WebhookDetail.as_view(), name="webhook"),
        path(
            "settings/webhooks/<id:webhook>/secret", site_views.ReplaceSecret.as_view(), name="webhook_secret"
        ),
        path(
            "settings/webhooks/<id:webhook>/remove", site_views.RemoveWebhook.as_view(), name="webhook_remove"
        ),
        path(
            "settings/webhooks/<id:webhook>/deliveries/<id:delivery>",
            site_views.DeliveryDetail.as_view(),
            name="webhook_delivery",
        ),
    ],
)
