"""The page behind a mail's `List-Unsubscribe` link."""

from typing import Any

from django.http import HttpResponse
from django.utils.decorators import method_decorator
from django.utils.functional import cached_property
from django.views.decorators.csrf import csrf_exempt

from apps.core.pages import form_tokens
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPageView
from apps.tenants import unsubscribing
from apps.tenants.actions.mail_preferences import unsubscribe
from apps.tenants.models import Membership


# A mail provider posts here with no cookie (RFC 8058). The link's signature is the proof.
@method_decorator(csrf_exempt, name="dispatch")
class UnsubscribeView(FormPageView):
    """Turns off a topic on a POST. A GET only asks, since scanners open every link in a mail."""

    template_name = "public/unsubscribe.html"

    @cached_property
    def membership(self) -> Membership:
        return unsubscribing.get_membership_by_link(self.kwargs["topic"], self.kwargs["token"])

    def get_context_data(self) -> dict[str, Any]:
        topic, membership = self.kwargs["topic"], self.membership
        return {"topic": topic, "subscribed": topic in membership.mail_topics, "tenant": membership.tenant_id}

    def form_valid(self, form: Form) -> HttpResponse:
        unsubscribe(self.caller.actor, self.membership, self.kwargs["topic"])
        if form_tokens.FIELD in self.request.POST:
            return self.redirect_to(self.request.path)
        # RFC 8058 forbids a redirect in answer to a provider.
        return HttpResponse("Unsubscribed.\n", content_type="text/plain")
