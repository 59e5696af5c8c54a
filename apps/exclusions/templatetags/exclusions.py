"""Template tags that name crawlers as a site's owner knows them, and offer to stop them."""

from collections.abc import Iterable
from typing import Any

from django import template
from django.utils.text import get_text_list

from apps.accounts.authentication import actor_for
from apps.core.pages import drafts
from apps.crawlers.access import get_crawler_names
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions import access
from apps.exclusions.forms.base import get_initial_scope
from apps.exclusions.forms.site import ExclusionForm
from apps.exclusions.models import INDEFINITE, Policy
from apps.tenants.models import Claim

register = template.Library()
# A longer list would not fit in a button or a table's cell.
MAX_NAMES_FOR_ALL = 2


@register.simple_tag(takes_context=True)
def crawler_names(context: template.Context, classes: str | Iterable[str] = ALL_CLASSES) -> str:
    """Return the names by which a crawler class, or several, appear in logs and robots.txt."""
    if "crawler_names" not in context.render_context:
        context.render_context["crawler_names"] = get_crawler_names(), access.get_class_coverage()
    names, coverage = context.render_context["crawler_names"]
    if classes == ALL_CLASSES:
        classes = [name for name, covered in coverage.items() if covered]
        if not 0 < len(classes) <= MAX_NAMES_FOR_ALL:
            return "our crawlers"
    elif isinstance(classes, str):
        classes = [classes]
    return str(get_text_list([names.get(name, name) for name in classes], "and"))


@register.simple_tag(takes_context=True)
def stopping_exclusions(context: template.Context, claim: Claim | None) -> list[Policy]:
    """Return the exclusions that already cover a proved site or, without one, all of the organisation's."""
    caller = context["caller"]
    return access.list_stopping_policies(caller, [claim.site] if claim else access.list_site_keys(caller))


@register.inclusion_tag("site/exclusions/stop_button.html", takes_context=True)
def stop_button(context: template.Context, claim: Claim) -> dict[str, Any]:
    """Render a button that excludes all of a proved site, until that is revoked."""
    request = context["request"]
    values = {"crawler_class": ALL_CLASSES, "duration": INDEFINITE, "with_www": "on"}
    form = ExclusionForm(crawler_names={}, site_keys=[])
    return {
        "organisation": context["organisation"],
        "claim": claim,
        "with_www": bool(context["caller"].find_owned_www_variant(claim.site)),
        "form": drafts.set_author(form, actor_for(request.user, request)),
        "values": get_initial_scope(claim.pattern) | values,
        "not_covered": access.list_uncovered_classes(),
    }
