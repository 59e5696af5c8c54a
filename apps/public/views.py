"""The pages that anyone may open."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from apps.cases.models import ReportType
from apps.core.pages.views import PageView
from apps.core.problems import require_found
from apps.crawlers.models import USE_LABELS
from apps.exclusions.access import list_paused_classes
from apps.incidents.access import list_current_notices, list_past_notices
from apps.public import addresses, reference, status
from apps.public.metadata import current_metadata, published_gaps

GAPS_SHOWN = 10
# A group that named the crawler would replace the site's `*` rules for it, while `*` groups are merged
# (RFC 9309, 2.2.1). The empty rule ends the group: to some crawlers, a delay alone would join it to the next.
ROBOTS_SLOW = "User-agent: *\nCrawl-delay: 10\nDisallow:"


class HomeView(PageView):
    """Redirects to the portal after signing in, and otherwise to the bot page."""

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return redirect("portal" if request.user.is_authenticated else "bot")


class BotView(PageView):
    """Describes the operator's crawlers, and how to stop them."""

    template_name = "public/bot.html"

    def get_context_data(self) -> dict[str, Any]:
        ucap = current_metadata()
        classes = ucap.crawler_classes
        ucap.crawler_classes = [each for each in classes if not each.retired_at]
        asked = self.request.GET.get("address", "").strip()[: addresses.MAX_TEXT_LENGTH]
        conducts = [published.conduct for published in ucap.crawler_classes]
        obeying = [conduct for conduct in conducts if conduct.obeys_robots_txt]
        agents = "".join(dict.fromkeys(f"User-agent: {conduct.robots_token}\n" for conduct in obeying))
        return {
            "ucap": ucap,
            "user_initiated": [conduct.robots_token for conduct in obeying if conduct.user_initiated],
            "retired": [each for each in classes if each.retired_at],
            "use_labels": USE_LABELS.items(),
            "has_addresses": any(each.addresses for each in classes),
            "without_addresses": [
                each.conduct.robots_token for each in ucap.crawler_classes if not each.addresses
            ],
            "asked_address": asked,
            "address_checks": addresses.check_addresses(asked, classes) if asked else [],
            "names": list(dict.fromkeys(conduct.robots_token for conduct in conducts)),
            "notices": list_current_notices(),
            "targets": {ReportType(type).label: each for type, each in ucap.service_levels.by_type.items()},
            "robots_stop": agents and f"{agents}Disallow: /",
            "robots_slow": ROBOTS_SLOW,
            "ignoring_robots": [
                each.name for each in ucap.crawler_classes if not each.conduct.obeys_robots_txt
            ],
            "backing_off": [each.name for each in ucap.crawler_classes if each.conduct.backs_off],
        }


class StatusView(PageView):
    template_name = "public/status.html"

    def get_context_data(self) -> dict[str, Any]:
        services, down = status.list_services(), status.is_down()
        gaps = published_gaps()
        return {
            "services": services,
            "checked_at": timezone.now(),
            "down": down,
            "all_on_time": not down and not any(service.late_since for service in services),
            "notices": list_current_notices(),
            "paused": list_paused_classes().items(),
            "past_notices": list_past_notices(),
            "gaps": gaps[::-1][:GAPS_SHOWN],
            "more_gaps": len(gaps) > GAPS_SHOWN,
        }


class DocsView(PageView):
    """The API reference: an overview, or the calls of one topic."""

    template_name = "public/docs.html"

    def get_context_data(self) -> dict[str, Any]:
        topics, topic = reference.topics(), self.kwargs.get("topic")
        return {
            "topics": {name: topics[name] for name in topics if name not in reference.OPERATORS_TOPICS},
            "operators_topics": reference.OPERATORS_TOPICS,
            "topic": topic,
            "calls": topic and require_found(topics.get(topic)),
            "api": settings.SITE_API_URL,
        }
