"""The base of every page: limits, sign-in, errors and forms, written once."""

from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlencode

from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.views import View

from apps.core import audit, problems
from apps.core.callers import Caller, anonymous_caller
from apps.core.database import locks
from apps.core.http.errors import as_problem, error_response
from apps.core.pages import drafts
from apps.core.pages.edit_forms import EditForm
from apps.core.pages.forms import Form
from apps.core.pages.submissions import ALREADY_SENT, Submission
from apps.core.rate_limits import MINUTE, Limit

SECOND_FACTOR_URL = "/account/second-factor"

F = TypeVar("F", bound=Form)


class PageView(View):
    """Open to anyone. `SitePage` and `StaffPage` are not."""

    http_method_names = ["get", "head", "post"]
    template_name: str
    # Room for a few tabs that each refresh every two seconds.
    rate_limit = Limit("pages", 600, MINUTE)
    # Needed to open the page, and also to post to it.
    permission: str | None = None
    post_permission: str | None = None
    # For a page that shows records.
    audited = False
    # False for a page that takes passwords or codes.
    saves_drafts = True
    caller: Caller

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            self.caller = self.authenticate()
            self.rate_limit.increment(self.caller.rate_limit_key).enforce()
            needed = (self.permission, self.post_permission if request.method == "POST" else None)
            for permission in filter(None, needed):
                self.caller.require_permission(permission)
            if request.method == "POST":
                response = self.dispatch_post(request)
            else:
                response = super().dispatch(request, **self.kwargs)
            if self.audited and request.method != "POST":
                audit.record(self.caller.actor, audit.Event.PAGE_READ, request.path)
        except problems.Unauthenticated:
            response = self._detour(settings.LOGIN_URL)
        except problems.SecondFactorNeeded:
            response = self._detour(SECOND_FACTOR_URL)
        except Exception as error:
            response = error_response(request, as_problem(error, getattr(self, "caller", None)))
        response.setdefault("Cache-Control", "no-store")
        return response

    def dispatch_post(self, request: HttpRequest) -> HttpResponseBase:
        """Pass a POST to `post`, unless it has acted already: by now its form may no longer be valid."""
        self._submission = Submission(self.caller, request, request.POST)
        if earlier := self._submission.find_earlier():
            return self._submission.replay(earlier, self.get_retry_url())
        if not self.has_edit_form():
            return super().dispatch(request, **self.kwargs)
        with transaction.atomic():
            # Edits take turns, so that each is merged with what the last one saved.
            locks.lock_until_commit(f"edit {request.path.lower()}")
            return super().dispatch(request, **self.kwargs)

    def has_edit_form(self) -> bool:
        """Whether `post` may build an `EditForm`. It must read that form's initial values afresh."""
        return False

    def get_retry_url(self) -> str:
        """Where someone who did not save this page's secret gets another."""
        return self.request.path

    def authenticate(self) -> Caller:
        return anonymous_caller(self.request)

    def get_context_data(self) -> dict[str, Any]:
        """What the template needs, however the page is reached. `self.kwargs` has the path's parts."""
        return {}

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return self.render_page()

    def render_page(self, status: int = 200, **extra: Any) -> HttpResponse:
        context = self.get_layout_context() | self.get_context_data() | extra
        for value in context.values():
            if isinstance(value, Form):
                drafts.set_author(value, self.caller.actor)
        return render(self.request, self.template_name, context, status=status)

    def get_layout_context(self) -> dict[str, Any]:
        """What the header and navigation need."""
        return {}

    def get_form_or_draft(self, form_class: type[F], **options: Any) -> F:
        """A new form, or the one that was interrupted by a sign-in or a second factor."""
        data = drafts.pop_draft(self.request, self.caller.actor, form_class)
        if data and Submission(self.caller, self.request, data).find_earlier():
            messages.info(self.request, ALREADY_SENT)
        elif data:
            messages.info(self.request, "This has not been sent yet. Check it, and send it again.")
            return form_class(data, **options)
        return form_class(**options)

    def submit_form(self, form: F, act: Callable[[F], HttpResponse], name: str = "form") -> HttpResponse:
        """Act on a valid form, once and in one transaction. Otherwise show it again, as `name`."""

        def act_once(form: F) -> HttpResponse:
            return self._submission.run_once(form, lambda: act(form), self.get_retry_url())

        return self.preview_form(form, act_once, name)

    def preview_form(self, form: F, respond: Callable[[F], HttpResponse], name: str = "form") -> HttpResponse:
        """Like `submit`, for a step that changes nothing and so may be repeated."""
        if form.is_valid():
            try:
                return respond(form)
            except (problems.Unauthenticated, problems.SecondFactorNeeded):
                raise
            except problems.Problem as problem:
                form.add_problem(problem)
                form.error_status = problem.status
        return self.render_page(form.error_status, **{name: form}, failed=True)

    def redirect_to(self, url: str, message: str = "") -> HttpResponse:
        if message:
            transaction.on_commit(lambda: messages.success(self.request, message))
        return HttpResponseRedirect(url, status=303)

    def _detour(self, url: str) -> HttpResponse:
        request = self.request
        if request.method == "POST" and self.saves_drafts:
            drafts.save_draft(request)
        return HttpResponseRedirect(f"{url}?{urlencode({'next': request.get_full_path()})}", status=303)


class FormPageView(PageView):
    """A page with one form, which posts to the page itself."""

    form_class: type[Form] = Form

    def get_form_kwargs(self) -> dict[str, Any]:
        return {}

    def has_edit_form(self) -> bool:
        return issubclass(self.form_class, EditForm)

    def form_valid(self, form: Any) -> HttpResponse:
        raise NotImplementedError

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return self.render_page(form=self.get_form_or_draft(self.form_class, **self.get_form_kwargs()))

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return self.submit_form(self.form_class(request.POST, **self.get_form_kwargs()), self.form_valid)
