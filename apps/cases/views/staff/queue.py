"""The queue page, and the base of the pages that it links to."""

from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.functional import cached_property

from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.cases import access, actions, assignees, queue
from apps.cases.forms.staff.queue import SearchForm, TakeNextForm
from apps.cases.models import Case, Turn
from apps.cases.queue import QueueTab
from apps.core.api import pagination
from apps.core.pages import form_tokens

# The session lists the tokens of the forms that last acted, so that the page's script can drop their drafts.
SENT_SESSION_KEY = "case_forms_sent"
MAX_SENT_KEPT = 30
# A token starts with a UUID.
TOKEN_ID_LENGTH = 36


class BaseQueueView(StaffView):
    """Keeps the queue's search in the query string, so that a page can link back to the results."""

    post_permission: str | None = StaffPermission.WORK_CASES

    @cached_property
    def search(self) -> SearchForm:
        form = SearchForm(self.request.GET)
        form.is_valid()
        return form

    def search_query_string(self, **more: str) -> str:
        """Return the search and `more` as a query string with its "?", or "" if empty."""
        given = {name: self.request.GET.get(name, "") for name in SearchForm.base_fields} | more
        query = urlencode({name: value for name, value in given.items() if value})
        return f"?{query}" if query else ""

    def queue_url(self) -> str:
        return reverse("staff:queue") + self.search_query_string()

    def case_url(self, case: Case) -> str:
        return reverse("staff:case", args=[case.uuid]) + self.search_query_string()

    def get_layout_context(self) -> dict[str, Any]:
        return super().get_layout_context() | {
            "searching": self.search_query_string(),
            "take_next": TakeNextForm(),
            "sent_forms": " ".join(self.request.session.get(SENT_SESSION_KEY, [])),
        }

    def mark_draft_sent(self) -> None:
        """Once the posted form has acted, have the next page tell the script to drop its draft."""
        session, token = self.request.session, self.request.POST.get(form_tokens.FIELD, "")
        sent = [*session.get(SENT_SESSION_KEY, []), token[:TOKEN_ID_LENGTH]][-MAX_SENT_KEPT:]
        transaction.on_commit(lambda: session.update({SENT_SESSION_KEY: sent}))

    def go_to_next_case(self, done: str = "", after: Case | None = None) -> HttpResponse:
        """Take the next case in the current view and search, and redirect to it. `done` is said first.

        Every case in "Mine" is taken already, so there it is the next one in which it is our turn.
        """
        view, filters = self.search.shown_view, self.search.filters
        cases = filters.cases(self.caller, view).exclude(pk__in=[after.pk] if after else [])
        if self.search.errors:
            case, news = None, "This search has a mistake, so no case was taken."
        elif view == QueueTab.MINE:
            case = cases.filter(turn=Turn.STAFF).order_by("due_at", "pk").first()
            news = "This is your next case." if case else "None of your cases here is waiting for you."
        elif case := actions.take_next_case(self.caller, cases):
            news = "This case is now yours."
        else:
            where = (
                ""
                if view in (QueueTab.OPEN, QueueTab.ALL, QueueTab.UNASSIGNED)
                else f" in “{QueueTab(view).label}”"
            )
            where += "" if filters == queue.Filters() else " that matches this search"
            news = f"There is no unassigned case{where} for you to take."
        message = f"{done} {news}".strip()
        if case or done:
            return self.redirect_to(self.case_url(case) if case else self.queue_url(), message)
        messages.info(self.request, message)
        return self.redirect_to(self.queue_url())


class QueueView(BaseQueueView):
    template_name = "staff/cases/queue.html"

    def get_context_data(self) -> dict[str, Any]:
        search, view = self.search, self.search.shown_view
        search.set_choices(
            access.list_crawler_classes(self.caller),
            list(assignees.list_case_workers()),
            access.list_incident_choices(self.caller, search.cleaned_data.get("incident")),
        )
        sizes, filtered = queue.count_cases_by_tab(self.caller), search.filters != queue.Filters()
        context = {
            "search": search,
            "view": view,
            "filtered": filtered,
            "tabs": [(each, sizes.get(each), self.search_query_string(view=each)) for each in QueueTab],
        }
        if search.errors:
            return context
        cases = search.filters.cases(self.caller, view)
        page = pagination.get_cursor_page(
            self.request, queue.prepare_for_listing(cases), **queue.ORDERINGS[search.shown_sort]
        )
        whole = not page.next_cursor and "cursor" not in self.request.GET
        return context | {
            "page": page,
            "matches": len(page.rows) if whole else queue.count_cases(cases, view),
        }

    def post(self, request: HttpRequest) -> HttpResponse:
        if self.search.errors:
            return self.render_page(400)
        return self.submit_form(TakeNextForm(request.POST), lambda _: self.go_to_next_case(), "take_next")
