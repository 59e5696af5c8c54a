"""Template tags that show staff what stops or slows the crawlers in a case or an incident."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django import template

from apps.accounts.authentication import StaffCaller
from apps.exclusions import access

register = template.Library()


@register.inclusion_tag("staff/blocks/of_case.html", takes_context=True)
def case_blocks(
    context: template.Context,
    case_uuid: UUID,
    origins: Collection[str],
    url: str = "",
    classes: Collection[str] = (),
    jobs: Collection[str] = (),
) -> dict[str, Any]:
    """Render a case's blocks, what else is in force on its sites and jobs, and links to add a block."""
    staff = StaffCaller(context["request"].user, None)
    blocks = access.list_blocks_for_case(staff, case_uuid)
    own = {block.policy_id for block in blocks}
    others = access.list_policies_in_force(staff, origins, classes, jobs)
    origin = next(iter(origins), "")
    return {
        "can": context["can"],
        "case_uuid": case_uuid,
        "blocks": blocks,
        "others": [policy for policy in others if policy.pk not in own],
        "origin": origin,
        "url": url or origin,
        "classes": classes,
        "jobs": jobs,
    }
