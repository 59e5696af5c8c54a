"""What people do on the pages about sites, for the tests of those pages."""

from apps.accounts.actions import get_or_create_user
from apps.tenants.models import Membership
from tests.portal.visitors import Visitor
from tests.support.clients import Applicant, Client, publish


def person(email, **options):
    return Visitor(get_or_create_user(email), **options)


def membership_page(visitor):
    membership = Membership.objects.get(user=visitor.user, tenant=visitor.home.split("/")[2])
    return f"{visitor.home}settings/members/{membership.uuid}"


def add_site(visitor, address, scope="origin"):
    return visitor.get("sites/new").press("Continue", origin=address, scope=scope)


def shown_proof(page):
    copyable = page.all(".copyable code")
    if copyable[0].startswith("/"):
        return {"url": copyable[3], "value": copyable[2]}
    return {"name": copyable[1], "value": copyable[2]}


def prove(page, where):
    publish(where, shown_proof(page))
    return page.press("Check now")


def challenge_by_api(stranger, dns, origin):
    applicant = Applicant(stranger, origin, contact_email="buyer@buyer.example")
    applicant.publish(dns)
    applicant.verify()
    return applicant


def make_token(visitor, stranger, name="Script", **choices):
    page = visitor.get("settings/tokens/new").press("Make the token", name=name, **choices)
    return Client(stranger.http, page.all("#secret code")[0])


def asks_for_second_factor(page):
    return page.path.startswith("/account/second-factor")
