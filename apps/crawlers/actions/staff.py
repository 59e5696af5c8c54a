"""Staff's actions on classes, fleet tokens and keys. Each needs an administrator's second factor."""

from typing import Any

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.crawlers import keyring
from apps.crawlers.actions import classes
from apps.crawlers.models import CrawlerClass, FleetToken
from ucap.keys import PrivateKey


def add_crawler_class(staff: StaffCaller, name: str, **options: Any) -> CrawlerClass:
    _require_administrator(staff)
    return classes.add_crawler_class(staff.actor, name, **options)


def change_crawler_class(staff: StaffCaller, crawler_class: CrawlerClass, **changes: Any) -> CrawlerClass:
    _require_administrator(staff)
    return classes.change_crawler_class(staff.actor, crawler_class, **changes)


def retire_crawler_class(staff: StaffCaller, crawler_class: CrawlerClass) -> None:
    _require_administrator(staff)
    classes.retire_crawler_class(staff.actor, crawler_class)


def issue_fleet_token(staff: StaffCaller, crawler_class: CrawlerClass) -> tuple[FleetToken, str]:
    _require_administrator(staff)
    return classes.issue_fleet_token(staff.actor, crawler_class)


def revoke_fleet_token(staff: StaffCaller, token: FleetToken, *, leaked: bool) -> None:
    _require_administrator(staff)
    classes.revoke_fleet_token(staff.actor, token, leaked=leaked)


def rotate_key(staff: StaffCaller) -> None:
    _require_administrator(staff)
    keyring.rotate_key(staff.actor)


def replace_keys(staff: StaffCaller) -> None:
    _require_administrator(staff)
    keyring.replace_keys(staff.actor)


def import_key(staff: StaffCaller, key: PrivateKey, *, at_once: bool) -> None:
    _require_administrator(staff)
    keyring.import_key(staff.actor, key, at_once=at_once)


def _require_administrator(staff: StaffCaller) -> None:
    staff.require_permission(StaffPermission.ADMINISTER)
    staff.require_second_factor()
