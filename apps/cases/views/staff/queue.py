"""The queue page, and the base of the pages that it links to."""

from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.functional import cached_property

from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.cases import access, actions, queue
from apps.cases.forms.staff.queue import SearchForm, TakeNextForm
from apps.cases.models import Case
from apps.cases.queue import QueueTab
from apps.core.api import pagination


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
        }


class QueueView(BaseQueueView):
    template_name = "staff/cases/queue.html"

    def get_context_data(self) -> dict[str, Any]:
        search, view = self.search, self.search.shown_view
        search.set_crawler_class_choices(access.list_crawler_classes(self.caller))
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
            self.request, queue.prepare_for_listing(cases), **queue.get_ordering(view)
        )
        whole = not page.next_cursor and "cursor" not in self.request.GET
        return context | {
            "page": page,
            "matches": len(page.rows) if whole else queue.count_cases(cases, view),
        }

    def post(self, request: HttpRequest) -> HttpResponse:
        if self.search.errors:
            return self.render_page(400)
        return self.submit_form(TakeNextForm(request.POST), self._take_next, "take_next")

    def _take_next(self, form: TakeNextForm) -> HttpResponse:
        filters = self.search.filters
        if case := actions.take_next_case(self.caller, filters.cases(self.caller)):
            return self.redirect_to(self.case_url(case), "This case is now yours.")
        where = "" if filters == queue.Filters() else " that matches this search"
        messages.info(self.request, f"There is no unassigned case{where} for you to take.")
        return self.redirect_to(self.queue_url())
