"""The open help page about logging."""

from typing import Any

from django.conf import settings

from apps.core.pages.views import PageView
from apps.crawlers.access import list_crawler_names
from apps.logchecks.snippets import SNIPPETS
from apps.logchecks.views.base import LIMITS


class LoggingHelpView(PageView):
    """Explains how to make each web server log the request id."""

    template_name = "help/logging.html"

    def get_context_data(self) -> dict[str, Any]:
        names = "".join(f" --user-agent {name}" for name in list_crawler_names())
        command = f"ucap logs check access.log.gz --operator {settings.UCAP_OPERATOR_URL}{names}"
        return {"snippets": SNIPPETS, "limits": LIMITS, "command": command}
