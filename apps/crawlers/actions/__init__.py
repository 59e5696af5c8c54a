"""Writes that take an actor, as the command line does. `staff` wraps them in permission checks for pages."""

from apps.crawlers.actions.classes import (
    add_crawler_class,
    change_crawler_class,
    issue_fleet_token,
    retire_crawler_class,
    revoke_fleet_token,
)

__all__ = [
    "add_crawler_class",
    "change_crawler_class",
    "issue_fleet_token",
    "retire_crawler_class",
    "revoke_fleet_token",
]
