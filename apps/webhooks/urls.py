"""Routes of the webhook endpoints and pages."""

from django.urls import path

from apps.core.http.routes import Routes
from apps.webhooks.api import site as site_api
from apps.webhooks.views import site as site_views
from apps.webhooks.views import staff as staff_views

routes = Routes(
    site_api=[
        path("webhooks", site_api.WebhookListEndpoint.as_view(), name="webhooks"),
        path("webhooks/<id:webhook_uuid>", site_api.WebhookDetailEndpoint.as_view(), name="webhook"),
        path(
            "webhooks/<id:webhook_uuid>/rotate",
            site_api.RotateSecretEndpoint.as_view(),
            name="webhook_rotate",
        ),
        path(
            "webhooks/<id:webhook_uuid>/resume",
            site_api.ResumeWebhookEndpoint.as_view(),
            name="webhook_resume",
        ),
        path(
            "webhooks/<id:webhook_uuid>/test", site_api.SendTestMessageEndpoint.as_view(), name="webhook_test"
        ),
        path(
            "webhooks/<id:webhook_uuid>/deliveries",
            site_api.DeliveryListEndpoint.as_view(),
            name="webhook_deliveries",
        ),
        path(
            "webhooks/<id:webhook_uuid>/deliveries/<id:delivery_uuid>/redeliver",
            site_api.RedeliverEndpoint.as_view(),
            name="webhook_delivery_redeliver",
        ),
    ],
    staff_pages=[
        path("webhooks", staff_views.WebhookListView.as_view(), name="webhooks"),
        path("webhooks/new", staff_views.NewWebhookView.as_view(), name="webhook_new"),
        path("webhooks/<id:webhook>", staff_views.WebhookDetailView.as_view(), name="webhook"),
        path("webhooks/<id:webhook>/secret", staff_views.ReplaceSecretView.as_view(), name="webhook_secret"),
        path("webhooks/<id:webhook>/remove", staff_views.RemoveWebhookView.as_view(), name="webhook_remove"),
        path(
            "webhooks/<id:webhook>/deliveries/<id:delivery>",
            staff_views.DeliveryDetailView.as_view(),
            name="webhook_delivery",
        ),
    ],
    site_pages=[
        path("settings/notifications", site_views.NotificationsView.as_view(), name="notifications"),
        path("settings/webhooks/new", site_views.NewWebhookView.as_view(), name="webhook_new"),
        path("settings/webhooks/<id:webhook>", site_views.WebhookDetailView.as_view(), name="webhook"),
        path(
            "settings/webhooks/<id:webhook>/secret",
            site_views.ReplaceSecretView.as_view(),
            name="webhook_secret",
        ),
        path(
            "settings/webhooks/<id:webhook>/remove",
            site_views.RemoveWebhookView.as_view(),
            name="webhook_remove",
        ),
        path(
            "settings/webhooks/<id:webhook>/deliveries/<id:delivery>",
            site_views.DeliveryDetailView.as_view(),
            name="webhook_delivery",
        ),
    ],
)
