from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property

from apps.accounts.access import StaffPermission
from apps.accounts.pages import StaffPage
from apps.cases import access, actions, queue
from apps.cases.forms.staff.queue import SearchForm
from apps.cases.queue import View
from apps.core.api import pagination
from apps.core.pages.forms import Form


class TakeNextForm(Form):
    pass


class DeskPage(StaffPage):
    """The queue's search travels in the URL of each page that it leads to, and so leads back."""

    post_permission: str | None = StaffPermission.WORK_CASES

    @cached_property
    def search(self) -> SearchForm:
        form = SearchForm(self.request.GET)
        form.is_valid()
        return form

    def searching(self, **more: str) -> str:
        """A query string, with its question mark unless it is empty."""
        given = {name: self.request.GET.get(name, "") for name in SearchForm.base_fields} | more
        query = urlencode({name: value for name, value in given.items() if value})
        return f"?{query}" if query else ""

    def frame(self) -> dict[str, Any]:
        return super().frame() | {"searching": self.searching(), "take_next": TakeNextForm()}


class Queue(DeskPage):
    template = "staff/cases/queue.html"

    def context(self) -> dict[str, Any]:
        search, view = self.search, self.search.shown_view
        search.offer_classes(access.crawler_classes(self.caller))
        sizes, filtered = queue.sizes(self.caller), search.filters != queue.Filters()
        context = {
            "search": search,
            "view": view,
            "filtered": filtered,
            "tabs": [(each, sizes.get(each), self.searching(view=each)) for each in View],
        }
        if search.errors:
            return context
        cases = search.filters.cases(self.caller, view)
        page = pagination.listing(self.request, queue.as_rows(cases), **queue.order(view))
        whole = not page.next_cursor and "cursor" not in self.request.GET
        return context | {"page": page, "matches": len(page.rows) if whole else queue.count(cases, view)}

    def post(self, request: HttpRequest) -> HttpResponse:
        if self.search.errors:
            return self.show(400)
        return self.submit(TakeNextForm(request.POST), self._take_next, "take_next")

    def _take_next(self, form: TakeNextForm) -> HttpResponse:
        filters = self.search.filters
        if case := actions.take_next(self.caller, filters.cases(self.caller)):
            return self.done(f"/staff/cases/{case.uuid}{self.searching()}", "This case is now yours.")
        where = "" if filters == queue.Filters() else " that matches this search"
        messages.info(self.request, f"There is no unassigned case{where} for you to take.")
        return self.done(f"/staff/{self.searching()}")
