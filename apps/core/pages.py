"""The base of every page: limits, sign-in, errors and forms, written once."""

from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlencode

from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect, QueryDict
from django.shortcuts import render
from django.views import View

from apps.core import audit, idempotency, problems
from apps.core.callers import Caller, anonymous
from apps.core.errors import as_problem, problem_page
from apps.core.forms import Form
from apps.core.rate_limits import MINUTE, Limit

SECOND_FACTOR_URL = "/account/second-factor"
# The longest message with room to spare. More than this is not kept across a sign-in.
MAX_UNSENT_LENGTH = 64 * 1024

F = TypeVar("F", bound=Form)


class Page(View):
    """Open to anyone. `SitePage` and `StaffPage` are not."""

    http_method_names = ["get", "head", "post"]
    template: str
    # Room for a few tabs that each refresh every two seconds.
    rate_limit = Limit("pages", 600, MINUTE)
    # Needed to open the page, and also to post to it.
    permission: str | None = None
    post_permission: str | None = None
    # For a page that shows records.
    audited = False
    caller: Caller

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            self.caller = self.identify()
            self.rate_limit.count(self.caller.counted_as).enforce()
            needed = (self.permission, self.post_permission if request.method == "POST" else None)
            for permission in filter(None, needed):
                self.caller.require_permission(permission)
            response = super().dispatch(request, **self.kwargs)
            if self.audited and request.method != "POST":
                audit.record(self.caller.actor, audit.Event.PAGE_READ, request.path)
        except problems.Unauthenticated:
            response = self._detour(settings.LOGIN_URL)
        except problems.SecondFactorNeeded:
            response = self._detour(SECOND_FACTOR_URL)
        except Exception as error:
            response = problem_page(request, as_problem(error))
        response.setdefault("Cache-Control", "no-store")
        return response

    def identify(self) -> Caller:
        return anonymous(self.request)

    def context(self) -> dict[str, Any]:
        """What the template needs, however the page is reached. `self.kwargs` has the path's parts."""
        return {}

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return self.show()

    def show(self, status: int = 200, **extra: Any) -> HttpResponse:
        return render(self.request, self.template, self.frame() | self.context() | extra, status=status)

    def frame(self) -> dict[str, Any]:
        """What the header and navigation need."""
        return {}

    def blank(self, form_class: type[F], **options: Any) -> F:
        """A new form, or the one that was interrupted by a sign-in or a second factor."""
        unsent = self.request.session.get("unsent") if self.request.method == "GET" else None
        if unsent and unsent["path"] == self.request.path:
            data = QueryDict(unsent["data"])
            if data.get("form") == form_class.__name__:
                del self.request.session["unsent"]
                messages.info(self.request, "This has not been sent yet. Check it, and send it again.")
                return form_class(data, **options)
        return form_class(**options)

    def submit(self, form: F, act: Callable[[F], HttpResponse], name: str = "form") -> HttpResponse:
        """Act on a valid form, once and in one transaction. Otherwise show it again, as `name`."""
        status = 400
        if form.is_valid():
            try:
                return self._once(lambda: act(form))
            except (problems.Unauthenticated, problems.SecondFactorNeeded):
                raise
            except problems.Problem as problem:
                form.add_problem(problem)
                status = problem.status
        return self.show(status, **{name: form}, failed=True)

    def done(self, url: str, message: str = "") -> HttpResponse:
        if message:
            transaction.on_commit(lambda: messages.success(self.request, message))
        return HttpResponseRedirect(url, status=303)

    @transaction.atomic
    def _once(self, act: Callable[[], HttpResponse]) -> HttpResponse:
        self.caller.reconfirm()
        key = idempotency.Key.of_form(self.caller, self.request)
        if key and (earlier := key.claim()):
            return key.replay(earlier)
        response = act()
        if key and isinstance(response, HttpResponseRedirect):
            key.store(response)
        elif key:
            # A page may show a secret, which is not to be stored.
            key.release()
        return response

    def _detour(self, url: str) -> HttpResponse:
        request = self.request
        if request.method == "POST" and len(data := request.POST.urlencode()) <= MAX_UNSENT_LENGTH:
            request.session["unsent"] = {"path": request.path, "data": data}
        return HttpResponseRedirect(f"{url}?{urlencode({'next': request.get_full_path()})}", status=303)


class FormPage(Page):
    """A page with one form, which posts to the page itself."""

    form_class: type[Form] = Form

    def form_options(self) -> dict[str, Any]:
        return {}

    def act(self, form: Any) -> HttpResponse:
        raise NotImplementedError

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return self.show(form=self.blank(self.form_class, **self.form_options()))

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return self.submit(self.form_class(request.POST, **self.form_options()), self.act)
