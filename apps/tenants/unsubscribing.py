"""Signed links by which a member turns off one topic of mail without signing in."""

from apps.core.http.urls import absolute_url
from apps.core.problems import NotFound
from apps.core.signed_ids import read_signed_id, sign_id
from apps.tenants.models import Membership, Tenant, Topic


def find_unsubscribe_url(tenant: Tenant, address: str, topic: Topic | None) -> str | None:
    """Return the link that stops this topic's mail to the address, or None if that mail is not optional."""
    if topic is None or (topic == Topic.OWNERSHIP and address == tenant.contact_email):
        return None
    membership = Membership.objects.filter(tenant=tenant, user__email=address, user__is_active=True).first()
    if membership is None:
        return None
    return absolute_url("unsubscribe", topic.value, sign_id(f"unsubscribe {topic.value}", membership.uuid))


def get_membership_by_link(topic: str, token: str) -> Membership:
    """Return the membership that a link was made for, or raise NotFound."""
    uuid = read_signed_id(f"unsubscribe {topic}", token)
    if uuid is None or (membership := Membership.objects.filter(pk=uuid).first()) is None:
        raise NotFound
    return membership
