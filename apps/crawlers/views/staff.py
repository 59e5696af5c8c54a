"""The staff's desk for crawler classes, fleet tokens and signing keys."""

from typing import Any

from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.decorators import method_decorator
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from apps.accounts.access import StaffPermission
from apps.accounts.pages import StaffPage
from apps.core.pages.views import FormPage
from apps.crawlers import console, desk, profiles
from apps.crawlers.forms import staff as staff_forms

DESK = "/staff/crawlers"


class CrawlerDesk(StaffPage):
    template = "staff/crawlers/list.html"

    def context(self) -> dict[str, Any]:
        running = desk.instances_by_token(self.caller)
        classes: list[Any] = list(desk.crawler_classes(self.caller))
        return {
            "classes": [
                (
                    each,
                    [(token, running.get(token.uuid, 0)) for token in each.live_tokens],
                    profiles.find_twins(each, classes),
                )
                for each in classes
            ],
            "keys": desk.signing_keys(self.caller),
        }


class ConfigurationPage(StaffPage, FormPage):
    """For administrators who have just given their second factor.

    It is asked before the form is shown as well, so that nobody chooses a file only to lose it.
    """

    permission = StaffPermission.ADMINISTER

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        self.caller.require_second_factor()
        return super().get(request, **kwargs)

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        self.caller.require_second_factor()
        return self.submit(self.form_class(request.POST, request.FILES, **self.form_options()), self.act)


class NewClass(ConfigurationPage):
    template = "staff/crawlers/class.html"
    form_class = staff_forms.NewClassForm

    def act(self, form: staff_forms.NewClassForm) -> HttpResponse:
        wanted = form.cleaned_data
        added = console.add_crawler_class(
            self.caller, wanted["name"], covered=wanted["covered"], **form.profile
        )
        return self.done(f"{DESK}/classes/{added.name}/token", f"The class {added.name} is added.")


class ClassPage(ConfigurationPage):
    def context(self) -> dict[str, Any]:
        return {"crawler_class": desk.access_class(self.caller, self.kwargs["class_name"])}


class ChangeClass(ClassPage):
    template = "staff/crawlers/class.html"
    form_class = staff_forms.ProfileForm

    def form_options(self) -> dict[str, Any]:
        return super().context()

    def context(self) -> dict[str, Any]:
        context = super().context()
        twins = profiles.find_twins(context["crawler_class"], desk.crawler_classes(self.caller))
        return context | {"twins": twins}

    def act(self, form: staff_forms.ProfileForm) -> HttpResponse:
        console.change_crawler_class(self.caller, self.context()["crawler_class"], **form.profile)
        return self.done(DESK, "Saved. The bot page says so now, and instances follow at their next sync.")


class IssueToken(ClassPage):
    template = "staff/crawlers/token.html"

    def act(self, form: Any) -> HttpResponse:
        token, secret = console.issue_fleet_token(self.caller, self.context()["crawler_class"])
        return self.show(token=token, secret=secret)


class RevokeToken(ConfigurationPage):
    template = "staff/crawlers/revoke.html"
    form_class = staff_forms.RevocationForm

    def context(self) -> dict[str, Any]:
        token = desk.access_token(self.caller, self.kwargs["token_uuid"])
        return {"token": token, "running": desk.instances_by_token(self.caller).get(token.uuid, 0)}

    def act(self, form: staff_forms.RevocationForm) -> HttpResponse:
        leaked = form.cleaned_data["leaked"]
        console.revoke_fleet_token(self.caller, self.context()["token"], leaked=leaked)
        return self.done(DESK, "Revoked, and the signing key is replaced." if leaked else "Revoked.")


class RotateKey(ConfigurationPage):
    template = "staff/crawlers/rotate.html"

    def act(self, form: Any) -> HttpResponse:
        console.rotate_key(self.caller)
        return self.done(DESK, "The new key is published, and signs in two days.")


class ReplaceKeys(ConfigurationPage):
    template = "staff/crawlers/replace.html"

    def act(self, form: Any) -> HttpResponse:
        console.replace_keys(self.caller)
        return self.done(DESK, "Every earlier key is withdrawn, and a new one signs.")


class ImportKey(ConfigurationPage):
    template = "staff/crawlers/import.html"
    form_class = staff_forms.KeyImportForm

    # The CSRF check reads the body, so it has to wait for the handler, which keeps the key off the disk.
    @method_decorator(csrf_exempt)
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        request.upload_handlers = [MemoryFileUploadHandler(request)]
        return csrf_protect(super().dispatch)(request, *args, **kwargs)

    def act(self, form: staff_forms.KeyImportForm) -> HttpResponse:
        console.import_key(self.caller, form.cleaned_data["file"], at_once=form.cleaned_data["at_once"])
        return self.done(DESK, "The key is published.")
