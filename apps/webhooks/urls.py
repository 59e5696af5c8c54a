from django.urls import path

from apps.core.routes import Routes
from apps.webhooks import api, views

routes = Routes(
    site_api=[
        path("webhooks", api.WebhookList.as_view()),
        path("webhooks/<id:webhook_uuid>", api.WebhookDetail.as_view()),
        path("webhooks/<id:webhook_uuid>/rotate", api.SecretRotation.as_view()),
        path("webhooks/<id:webhook_uuid>/resume", api.Resumption.as_view()),
        path("webhooks/<id:webhook_uuid>/test", api.TestMessage.as_view()),
        path("webhooks/<id:webhook_uuid>/deliveries", api.DeliveryList.as_view()),
        path("webhooks/<id:webhook_uuid>/deliveries/<id:delivery_uuid>/redeliver", api.Redelivery.as_view()),
    ],
    site_pages=[
        path("settings/notifications", views.Notifications.as_view()),
        path("settings/webhooks/new", views.NewWebhook.as_view()),
        path("settings/webhooks/<id:webhook>", views.WebhookDetail.as_view()),
        path("settings/webhooks/<id:webhook>/secret", views.ReplaceSecret.as_view()),
        path("settings/webhooks/<id:webhook>/remove", views.RemoveWebhook.as_view()),
        path("settings/webhooks/<id:webhook>/deliveries/<id:delivery>", views.DeliveryDetail.as_view()),
    ],
)
