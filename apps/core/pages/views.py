"""The base classes of every HTML page."""

from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlencode

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render, resolve_url
from django.urls import reverse
from django.views import View

from apps.core import audit, problems, view_checks
from apps.core.callers import Caller, anonymous_caller
from apps.core.database import locks
from apps.core.http.errors import as_problem, error_response
from apps.core.pages import drafts
from apps.core.pages.edit_forms import EditForm
from apps.core.pages.forms import Form
from apps.core.pages.submissions import ALREADY_SENT, Submission
from apps.core.rate_limits import MINUTE, Limit

F = TypeVar("F", bound=Form)


class PageView(View):
    """A page with a rate limit, permission checks, error pages and forms that act only once.

    It is open to anyone, unless a subclass overrides `authenticate`. It is not one of Django's generic
    views, and `apps.core.view_checks` lists their options that do not apply.
    """

    http_method_names = ["get", "head", "post"]
    template_name: str
    # Room for a few tabs that each refresh every two seconds.
    rate_limit = Limit("pages", 600, MINUTE)
    # `permission` is needed for every method. A POST needs `post_permission` as well.
    permission: str | None = None
    post_permission: str | None = None
    # True for a page that shows records, so that each view of it is in the audit log.
    audited = False
    # False for a page that takes passwords or codes, which must not be saved in the session.
    saves_drafts = True
    caller: Caller

    @classmethod
    def as_view(cls, **initkwargs: Any) -> Callable[..., HttpResponseBase]:
        """Return the view function, after refusing any option that this class would ignore."""
        view_checks.check_view_options(cls, PageView, initkwargs, view_checks.IGNORED_BY_PAGES)
        return super().as_view(**initkwargs)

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
            response = self._redirect_to_sign_in(resolve_url(settings.LOGIN_URL))
        except problems.SecondFactorNeeded as needed:
            response = self._redirect_to_sign_in(reverse(needed.prompt_route))
        except Exception as error:
            response = error_response(request, as_problem(error, getattr(self, "caller", None)))
        response.setdefault("Cache-Control", "no-store")
        return response

    def dispatch_post(self, request: HttpRequest) -> HttpResponseBase:
        """Call `post`, or replay the response to a repeated submission, whose form may no longer be valid."""
        self._submission = Submission(self.caller, request, request.POST)
        if earlier := self._submission.find_earlier():
            return self._submission.replay(earlier, self.get_retry_url())
        if not self.has_edit_form():
            return super().dispatch(request, **self.kwargs)
        with transaction.atomic():
            # Serialise the edits of a page, so that each is merged with what the previous one saved.
            locks.lock_until_commit(f"edit {request.path.lower()}")
            return super().dispatch(request, **self.kwargs)

    def has_edit_form(self) -> bool:
        """Return whether `post` may build an `EditForm`, whose initial values it must then read itself."""
        return False

    def get_retry_url(self) -> str:
        """Return the URL at which someone who did not save this page's secret can get another."""
        return self.request.path

    def authenticate(self) -> Caller:
        """Return the caller. Raise `Unauthenticated` to redirect to the sign-in page."""
        return anonymous_caller(self.request)

    def get_context_data(self) -> dict[str, Any]:
        """Return the template's context, for any method. The URL's arguments are in `self.kwargs`."""
        return {}

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return self.render_page()

    def render_page(self, status: int = 200, **extra: Any) -> HttpResponse:
        """Render `template_name` with the layout's context, the page's context and `extra`."""
        context = self.get_layout_context() | self.get_context_data() | extra
        for value in context.values():
            if isinstance(value, Form):
                drafts.set_author(value, self.caller.actor)
        return render(self.request, self.template_name, context, status=status)

    def get_layout_context(self) -> dict[str, Any]:
        """Return the context that the header and navigation need."""
        return {}

    def get_form_or_draft(self, form_class: type[F], **kwargs: Any) -> F:
        """Return an unbound form, or the draft that was interrupted by a sign-in or a second factor."""
        data = drafts.pop_draft(self.request, self.caller.actor, form_class)
        if data and Submission(self.caller, self.request, data).find_earlier():
            messages.info(self.request, ALREADY_SENT)
        elif data:
            messages.info(self.request, "This has not been sent yet. Check it, and send it again.")
            return form_class(data, **kwargs)
        return form_class(**kwargs)

    def submit_form(
        self, form: F, form_valid: Callable[[F], HttpResponse], name: str = "form"
    ) -> HttpResponse:
        """Call `form_valid` once, in a transaction, if the form is valid.

        If it is not, or if `form_valid` raises a `Problem`, render the page with the form as `name`.
        """

        def run_once(form: F) -> HttpResponse:
            return self._submission.run_once(form, lambda: form_valid(form), self.get_retry_url())

        return self.preview_form(form, run_once, name)

    def preview_form(self, form: F, respond: Callable[[F], HttpResponse], name: str = "form") -> HttpResponse:
        """Like `submit_form`, for a step that changes nothing and so may be repeated."""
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
        """Redirect after a POST, and show `message` if the transaction commits."""
        if message:
            transaction.on_commit(lambda: messages.success(self.request, message))
        return HttpResponseRedirect(url, status=303)

    def _redirect_to_sign_in(self, url: str) -> HttpResponse:
        """Save a posted form as a draft, and redirect to `url`, which returns to this page afterwards."""
        request = self.request
        if request.method == "POST" and self.saves_drafts:
            drafts.save_draft(request)
        return HttpResponseRedirect(f"{url}?{urlencode({'next': request.get_full_path()})}", status=303)


class FormPageView(PageView):
    """A page with one form, which posts to the page itself."""

    form_class: type[Form] = Form

    @classmethod
    def as_view(cls, **initkwargs: Any) -> Callable[..., HttpResponseBase]:
        form_class = initkwargs.get("form_class", cls.form_class)
        # A property chooses its class for each request, so it cannot be checked here.
        if isinstance(form_class, type) and not issubclass(form_class, Form):
            raise ImproperlyConfigured(f"{cls.__name__}.form_class must extend apps.core.pages.forms.Form.")
        return super().as_view(**initkwargs)

    def get_form_kwargs(self) -> dict[str, Any]:
        """Return the form's keyword arguments. Unlike in Django's `FormView`, they do not include `data`."""
        return {}

    def has_edit_form(self) -> bool:
        return issubclass(self.form_class, EditForm)

    def form_valid(self, form: Any) -> HttpResponse:
        """Call the action, and return the response. This runs once for a submission, in a transaction."""
        raise NotImplementedError

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return self.render_page(form=self.get_form_or_draft(self.form_class, **self.get_form_kwargs()))

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return self.submit_form(self.form_class(request.POST, **self.get_form_kwargs()), self.form_valid)
