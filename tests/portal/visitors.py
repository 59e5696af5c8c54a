"""People at browsers without JavaScript: they read pages and send the forms that those pages hold."""

from urllib.parse import urljoin

from django.conf import settings
from django.test import Client
from django.utils import timezone
from lxml import html

from apps.accounts import actions as accounts
from apps.accounts.sessions import SECOND_FACTOR_AT
from apps.core.audit import SYSTEM
from apps.tenants.models import Membership
from tests.portal import world

MARKUP = """<b id="planted">'"&amp;{{7}}</b>"""


class Page:
    """The page that a visitor got, after any redirects."""

    def __init__(self, visitor, response):
        self.visitor, self.response = visitor, response
        self.status, self.path = response.status_code, response.url.raw_path.decode()
        self.is_html = response.headers.get("Content-Type", "").startswith("text/html")
        self.tree = html.fromstring(response.text if self.is_html and response.text else "<p>")
        assert not self.tree.cssselect("#planted"), "Someone's text was written as markup."

    @property
    def text(self):
        """The words of the page's main part."""
        return " ".join(self.all("main") or self.all("body"))

    @property
    def errors(self):
        """The messages in the page's error summary."""
        return self.all(".error-summary li")

    def all(self, selector):
        """Return the text of each element that matches the CSS selector."""
        return [" ".join(" ".join(node.itertext()).split()) for node in self.tree.cssselect(selector)]

    def follow(self, label):
        """Open the first link whose text contains the label."""
        [link, *_] = [
            a for a in self.tree.cssselect("a[href]") if label in " ".join(a.text_content().split())
        ]
        return self.visitor.get(urljoin(self.path, link.get("href")))

    def press(self, label, files=None, **values):
        """Send the form that has this button, with these fields changed."""
        [button, *_] = [b for b in self.tree.cssselect("form button") if label in b.text_content()]
        form = next(button.iterancestors("form"))
        assert set(values) <= set(form.inputs.keys()), f"The form has only {form.inputs.keys()}"
        data = {}
        for name, value in form.form_values():
            data.setdefault(name, []).append(value)
        data |= {button.get("name"): button.get("value")} if button.get("name") else {}
        data |= values
        url = urljoin(self.path, button.get("formaction") or form.get("action") or self.path)
        http = self.visitor.http
        if form.method == "GET":
            return Page(self.visitor, http.get(url, params=data))
        return Page(self.visitor, http.post(url, data=data, files=files))


class Visitor:
    """A browser, signed in if `user` is given. Relative paths start from `home`."""

    def __init__(self, user=None, home="/", second_factor=True, address="127.0.0.1"):
        self.user, self.home = user, home
        self.http = world.http_client(address, checked=False)
        self.http.follow_redirects = True
        self.http.headers.update({"Accept": "text/html", "Origin": settings.UCAP_BASE_URL})
        if user:
            self.session_key = create_session(user, second_factor)
            self.http.cookies.set(settings.SESSION_COOKIE_NAME, self.session_key, self.http.base_url.host)

    def get(self, path=""):
        return Page(self, self.http.get(urljoin(self.home, path)))

    def post(self, path, **data):
        """Post data without reading a form first, as someone could who was never offered the form."""
        token = self.http.cookies.get(settings.CSRF_COOKIE_NAME) or "x" * 32
        self.http.cookies.set(settings.CSRF_COOKIE_NAME, token, self.http.base_url.host)
        return Page(self, self.http.post(urljoin(self.home, path), data=data, headers={"X-CSRFToken": token}))


def create_session(user, second_factor):
    """Sign the user in, and return the session's key."""
    client = Client()
    client.force_login(user)
    session = client.session
    if second_factor:
        session[SECOND_FACTOR_AT] = timezone.now().timestamp()
        session.save()
    return session.session_key


def member_of(site, role="owner", *, email=None, second_factor=True):
    """Return a visitor who is a member of the site's organisation, and is signed in."""
    tenant = world.claim_of(site).get().tenant
    user = accounts.get_or_create_user(email or f"{role}@people.{tenant.first_domain}")
    Membership.objects.update_or_create(tenant=tenant, user=user, defaults={"role": role})
    return Visitor(user, f"/o/{tenant.uuid}/", second_factor)


def staff_member(role="lead", *, email=None, second_factor=True):
    """Create a member of staff, and return them as a visitor who is signed in."""
    user = accounts.add_staff(SYSTEM, email or f"{role}@bots.example.net", role)
    return Visitor(user, "/staff/", second_factor)
