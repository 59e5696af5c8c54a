from django.urls import path

from apps.core.http.routes import Routes
from apps.webhooks.api import site as site_api
from apps.webhooks.views import site as site_views

routes = Routes(
    site_api=[
        path("webhooks", site_api.WebhookList.as_view()),
        path("webhooks/<id:webhook_uuid>", site_api.WebhookDetail.as_view()),
        path("webhooks/<id:webhook_uuid>/rotate", site_api.SecretRotation.as_view()),
        path("webhooks/<id:webhook_uuid>/resume", site_api.Resumption.as_view()),
        path("webhooks/<id:webhook_uuid>/test", site_api.TestMessage.as_view()),
        path("webhooks/<id:webhook_uuid>/deliveries", site_api.DeliveryList.as_view()),
        path(
            "webhooks/<id:webhook_uuid>/deliveries/<id:delivery_uuid>/redeliver",
            site_api.Redelivery.as_view(),
        ),
    ],
    site_pages=[
        path("settings/notifications", site_views.Notifications.as_view()),
        path("settings/webhooks/new", site_views.NewWebhook.as_view()),
        path("settings/webhooks/<id:webhook>", site_views.WebhookDetail.as_view()),
        path("settings/webhooks/<id:webhook>/secret", site_views.ReplaceSecret.as_view()),
        path("settings/webhooks/<id:webhook>/remove", site_views.RemoveWebhook.as_view()),
        path("settings/webhooks/<id:webhook>/deliveries/<id:delivery>", site_views.DeliveryDetail.as_view()),
    ],
)
