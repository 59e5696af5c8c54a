"""The staff console's pages for crawler classes, fleet tokens and signing keys."""

from typing import Any

from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.core.pages.views import FormPageView
from apps.crawlers import access, profiles
from apps.crawlers.actions import staff as staff_actions
from apps.crawlers.forms import staff as staff_forms


class CrawlersView(StaffView):
    template_name = "staff/crawlers/list.html"

    def get_context_data(self) -> dict[str, Any]:
        running = access.count_instances_by_token(self.caller)
        classes: list[Any] = list(access.list_crawler_classes(self.caller))
        return {
            "classes": [
                (
                    each,
                    [(token, running.get(token.uuid, 0)) for token in each.live_tokens],
                    profiles.list_conflicting_classes(each, classes),
                )
                for each in classes
            ],
            "keys": access.list_signing_keys(self.caller),
        }


class ConfigurationView(StaffView, FormPageView):
    """The base of forms that need an administrator who has just entered their second factor.

    A GET requires it too, so that nobody chooses a file and then loses it to the redirect.
    """

    permission = StaffPermission.ADMINISTER

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        self.caller.require_second_factor()
        return super().get(request, **kwargs)

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        self.caller.require_second_factor()
        return self.submit_form(
            self.form_class(request.POST, request.FILES, **self.get_form_kwargs()), self.form_valid
        )


class NewClassView(ConfigurationView):
    template_name = "staff/crawlers/class.html"
    form_class = staff_forms.NewClassForm

    def form_valid(self, form: staff_forms.NewClassForm) -> HttpResponse:
        data = form.cleaned_data
        added = staff_actions.add_crawler_class(
            self.caller, data["name"], covered=data["covered"], **form.profile
        )
        return self.redirect_to(
            reverse("staff:crawler_class_token", args=[added.name]), f"The class {added.name} is added."
        )


class CrawlerClassView(ConfigurationView):
    def get_context_data(self) -> dict[str, Any]:
        return {"crawler_class": access.get_crawler_class(self.caller, self.kwargs["class_name"])}


class ChangeClassView(CrawlerClassView):
    template_name = "staff/crawlers/class.html"
    form_class = staff_forms.ProfileForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_context_data()

    def get_context_data(self) -> dict[str, Any]:
        context = super().get_context_data()
        conflicts = profiles.list_conflicting_classes(
            context["crawler_class"], access.list_crawler_classes(self.caller)
        )
        return context | {"conflicts": conflicts}

    def form_valid(self, form: staff_forms.ProfileForm) -> HttpResponse:
        staff_actions.change_crawler_class(
            self.caller, self.get_context_data()["crawler_class"], **form.profile
        )
        return self.redirect_to(
            reverse("staff:crawlers"),
            "Saved. The bot page says so now, and instances follow at their next sync.",
        )


class IssueTokenView(CrawlerClassView):
    template_name = "staff/crawlers/token.html"

    def form_valid(self, form: Any) -> HttpResponse:
        token, secret = staff_actions.issue_fleet_token(self.caller, self.get_context_data()["crawler_class"])
        return self.render_page(token=token, secret=secret)


class RetireClassView(CrawlerClassView):
    template_name = "staff/crawlers/retire.html"

    def get_context_data(self) -> dict[str, Any]:
        context, running = super().get_context_data(), access.count_instances_by_token(self.caller)
        tokens = context["crawler_class"].live_tokens
        return context | {"running": sum(running.get(token.uuid, 0) for token in tokens)}

    def form_valid(self, form: Any) -> HttpResponse:
        crawler_class = self.get_context_data()["crawler_class"]
        staff_actions.retire_crawler_class(self.caller, crawler_class)
        return self.redirect_to(reverse("staff:crawlers"), f"The class {crawler_class.name} is retired.")


class RevokeTokenView(ConfigurationView):
    template_name = "staff/crawlers/revoke.html"
    form_class = staff_forms.RevocationForm

    def get_context_data(self) -> dict[str, Any]:
        token = access.get_fleet_token(self.caller, self.kwargs["token_uuid"])
        return {"token": token, "running": access.count_instances_by_token(self.caller).get(token.uuid, 0)}

    def form_valid(self, form: staff_forms.RevocationForm) -> HttpResponse:
        leaked = form.cleaned_data["leaked"]
        staff_actions.revoke_fleet_token(self.caller, self.get_context_data()["token"], leaked=leaked)
        return self.redirect_to(
            reverse("staff:crawlers"), "Revoked, and the signing key is replaced." if leaked else "Revoked."
        )


class RotateKeyView(ConfigurationView):
    template_name = "staff/crawlers/rotate.html"

    def form_valid(self, form: Any) -> HttpResponse:
        staff_actions.rotate_key(self.caller)
        return self.redirect_to(reverse("staff:crawlers"), "The new key is published, and signs in two days.")


class ReplaceKeysView(ConfigurationView):
    template_name = "staff/crawlers/replace.html"

    def form_valid(self, form: Any) -> HttpResponse:
        staff_actions.replace_keys(self.caller)
        return self.redirect_to(
            reverse("staff:crawlers"), "Every earlier key is withdrawn, and a new one signs."
        )


class ImportKeyView(ConfigurationView):
    template_name = "staff/crawlers/import.html"
    form_class = staff_forms.KeyImportForm

    # The CSRF check reads the body, so it has to wait for the handler, which keeps the key off the disk.
    @method_decorator(csrf_exempt)
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        request.upload_handlers = [MemoryFileUploadHandler(request)]
        return csrf_protect(super().dispatch)(request, *args, **kwargs)

    def form_valid(self, form: staff_forms.KeyImportForm) -> HttpResponse:
        staff_actions.import_key(self.caller, form.cleaned_data["file"], at_once=form.cleaned_data["at_once"])
        return self.redirect_to(reverse("staff:crawlers"), "The key is published.")
