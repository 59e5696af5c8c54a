"""Loads the Celery application when Django starts."""

from importlib import import_module

from django.apps import AppConfig


class ProjectConfig(AppConfig):
    name = "ucap_portal"

    def ready(self) -> None:
        # Without this, a task that any script queued would go to Celery's default broker.
        import_module("ucap_portal.celery")
