"""An organisation's pages for exclusions."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.functional import cached_property

from apps.core.api import pagination
from apps.core.pages.views import FormPageView
from apps.core.problems import Forbidden, Invalid
from apps.crawlers.access import get_crawler_names
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions import access, actions, progress, www
from apps.exclusions.durations import parse_duration
from apps.exclusions.forms import base
from apps.exclusions.forms import site as site_forms
from apps.exclusions.models import LIVE, Policy, Status
from apps.exclusions.record_matching import BreachCheck, get_breach_check
from apps.tenants import sites
from apps.tenants.models import Permission
from apps.tenants.views.base import SiteView
from ucap.scopes import ScopeType
from ucap.wire import Action

ENDED = (Status.REVOKED, Status.REJECTED)
CURRENT = [status for status in Status if status not in ENDED]
# The link that reports the breaches holds their ids, so the page shows only this many.
BREACHES_PER_PAGE = 20


class ExclusionListView(SiteView):
    """Lists the current or ended exclusions, and checks which of them cover a URL."""

    template_name = "site/exclusions/list.html"

    def get_context_data(self) -> dict[str, Any]:
        ended = "ended" in self.request.GET
        policies = access.filter_by_status(access.visible_policies(self.caller), ENDED if ended else CURRENT)
        page = pagination.get_cursor_page(self.request, policies)
        return {
            "page": page,
            "ended": ended,
            "breached": access.list_breached_policy_ids(self.caller, page.rows),
            "unproved": access.list_claims_hiding_breaches(self.caller, page.rows),
            "owned": self.caller.filter_owned(policy.site for policy in page.rows),
            "has_sites": bool(page.rows or access.list_site_keys(self.caller)),
            **self._get_url_check_context(),
        }

    def _get_url_check_context(self) -> dict[str, Any]:
        form = site_forms.CheckForm(self.request.GET if "url" in self.request.GET else None)
        if form.is_valid():
            target = form.cleaned_data["url"]
            try:
                policies = access.list_covering_policies(self.caller, target)
                return {
                    "form": form,
                    "tried": target,
                    "covering": [policy for policy in policies if not policy.is_limit],
                    "limiting": [policy for policy in policies if policy.is_limit],
                }
            except Forbidden:
                form.add_error("url", f"{target.origin} is not one of your sites")
        return {"form": form}


class ExclusionCreateView(SiteView, FormPageView):
    """Creates an exclusion or, with `?action=limit`, a limit. It can first preview what that would cover."""

    template_name = "site/exclusions/new.html"
    form_class = site_forms.ExclusionForm
    post_permission = Permission.WRITE_EXCLUSIONS

    def get_context_data(self) -> dict[str, Any]:
        origins = dict.fromkeys(map(sites.origin_of, access.list_site_keys(self.caller)))
        return {"origins": list(origins), "not_covered": access.list_uncovered_classes()}

    def get_form_kwargs(self) -> dict[str, Any]:
        query, site_keys = self.request.GET, access.list_site_keys(self.caller)
        initial = {
            "related_request_uuid": base.parse_uuid(query.get("request", "")),
            **_get_default_scope(query.get("url", ""), site_keys),
        }
        coverage = access.get_class_coverage()
        names = {key: name for key, name in get_crawler_names().items() if coverage.get(key)}
        return {
            "crawler_names": names,
            "site_keys": site_keys,
            "initial": initial,
            "is_limit": query.get("action") == Action.LIMIT,
        }

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if "preview" not in request.POST:
            return super().post(request, **kwargs)
        form = site_forms.ExclusionForm(request.POST, **self.get_form_kwargs())
        target = form.get_preview_target() if form.is_valid() else None
        if form.errors:
            return self.render_page(400, form=form)
        return self.render_page(
            form=form,
            covers=form.cleaned_data["covers"],
            also_covers=form.find_www_variant(),
            tried=target,
            is_covered=target and form.would_cover(target),
        )

    def form_valid(self, form: site_forms.ExclusionForm) -> HttpResponse:
        data, asked_at = form.cleaned_data, timezone.now()
        duration = parse_duration(data["duration"])
        exclude = (
            actions.exclude_with_www
            if data["with_www"]
            else partial(actions.create_policy, extend_duplicate=True)
        )
        try:
            policy = exclude(
                self.caller,
                data["covers"],
                requested_path=data["path"],
                requests_per_minute=data["requests_per_minute"],
                crawler_class=data["crawler_class"],
                duration=duration.text,
                expires_at=duration.expires_at,
                reason=data["reason"],
                related_request_uuid=data["related_request_uuid"],
            )
        except Forbidden as error:
            if error.code != "origin_not_covered":
                raise
            raise Invalid({"/site": _describe_unowned_site(form)}) from None
        if policy.created_at < asked_at:
            change = "It now lasts longer." if policy.updated_at > asked_at else "Its end has not changed."
            messages.info(
                self.request, f"This was already {'limited' if form.is_limit else 'excluded'}. {change}"
            )
        if data["site"].path and not data["path"]:
            messages.info(self.request, "It covers the whole site, and not only the page in your link.")
        if form.drops_query:
            messages.info(self.request, "It covers that path whatever follows the “?” in your link.")
        return self.redirect_to(self.site_url("exclusion", policy.uuid))


class ExclusionDetailView(SiteView):
    """Shows an exclusion or limit with its progress, its breaches and the traffic since."""

    template_name = "site/exclusions/detail.html"

    def get_context_data(self) -> dict[str, Any]:
        policy = access.get_policy(self.caller, self.kwargs["exclusion_uuid"])
        breaches = access.visible_breaches(self.caller, policy)[:BREACHES_PER_PAGE]
        breach_check = get_breach_check(policy)
        shows_traffic = policy.status == Status.ACTIVE and breach_check != BreachCheck.NONE
        chart = access.build_rate_chart(self.caller, policy) if shows_traffic and policy.is_limit else None
        last = (
            access.list_last_requests(self.caller, policy) if shows_traffic and not policy.is_limit else None
        )
        self.audited = bool(breaches or last or chart)
        coverage = access.get_class_coverage()
        return {
            "policy": policy,
            "is_author": policy.author_id == self.caller.tenant_id,
            "is_inherited": not self.caller.filter_owned([policy.site]),
            "progress": progress.get_progress(policy) if policy.status in CURRENT else None,
            "not_covered": [name for name, covered in coverage.items() if not covered],
            "not_named": [
                name for name, covered in coverage.items() if covered and not _applies_to_class(policy, name)
            ],
            "variant": www.find_www_variant(policy, self.caller.tenant_id) if policy.is_live else None,
            "breaches": breaches,
            "unproved": access.list_claims_hiding_breaches(self.caller, [policy]),
            "breach_check": breach_check,
            "shows_traffic": shows_traffic,
            "chart": chart,
            "last_requests": last,
            "stricter": access.list_stricter_policies(self.caller, policy) if policy.is_limit else [],
            "replaces": access.filter_by_status(policy.replaces.all(), LIVE),
        }


class BaseExclusionChangeView(SiteView, FormPageView):
    permission = post_permission = Permission.WRITE_EXCLUSIONS

    @cached_property
    def policy(self) -> Policy:
        return access.get_policy(self.caller, self.kwargs["exclusion_uuid"])

    @cached_property
    def variant(self) -> www.WwwVariant | None:
        return www.find_www_variant(self.policy, self.caller.tenant_id)

    def require_whole_scope(self) -> None:
        if not self.caller.filter_owned([self.policy.site]):
            raise Forbidden(f"Only the owner of the whole domain can change this {self.policy.noun}.")


class ExclusionExtendView(BaseExclusionChangeView):
    """Makes an exclusion longer or wider."""

    template_name = "site/exclusions/extend.html"
    form_class = site_forms.ExtensionForm

    def get_context_data(self) -> dict[str, Any]:
        return {"policy": self.policy}

    def get_form_kwargs(self) -> dict[str, Any]:
        return {
            "policy": self.policy,
            "site_keys": access.list_site_keys(self.caller),
            "variant": self.variant,
        }

    def form_valid(self, form: site_forms.ExtensionForm) -> HttpResponse:
        self.require_whole_scope()
        data = form.cleaned_data
        extended = actions.extend_policy(
            self.caller,
            self.policy,
            scope=data["scope"],
            crawler_class=ALL_CLASSES if data.get("all_crawlers") else None,
            duration=parse_duration(data["duration"]) if data.get("duration") else None,
            with_www=data.get("with_www", False),
        )
        message = (
            ""
            if extended == self.policy
            else f"This is the wider {extended.noun}. The first one stays in force too."
        )
        return self.redirect_to(self.site_url("exclusion", extended.uuid), message)


class ExclusionReplaceView(BaseExclusionChangeView):
    """Changes a limit's rate, or goes between slowing and stopping."""

    template_name = "site/exclusions/replace.html"
    form_class = site_forms.ReplacementForm

    def get_context_data(self) -> dict[str, Any]:
        return {"policy": self.policy}

    def get_form_kwargs(self) -> dict[str, Any]:
        initial = {"requests_per_minute": self.policy.requests_per_minute or None}
        return {"variant": self.variant, "initial": initial}

    def form_valid(self, form: site_forms.ReplacementForm) -> HttpResponse:
        self.require_whole_scope()
        rate = form.cleaned_data["requests_per_minute"]
        successor = actions.replace_policy(self.caller, self.policy, rate)
        if form.cleaned_data.get("with_www") and self.variant and self.variant.exclusion:
            actions.replace_policy(self.caller, self.variant.exclusion, rate)
        return self.redirect_to(self.site_url("exclusion", successor.uuid))


class ExclusionRevokeView(BaseExclusionChangeView):
    """Asks for confirmation, and revokes an exclusion."""

    template_name = "site/exclusions/revoke.html"
    form_class = site_forms.RevocationForm

    def get_context_data(self) -> dict[str, Any]:
        return {"policy": self.policy, "others": access.list_overlapping_policies(self.caller, self.policy)}

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"variant": self.variant}

    def form_valid(self, form: site_forms.RevocationForm) -> HttpResponse:
        self.require_whole_scope()
        actions.revoke_policy(self.caller, self.policy)
        if self.policy.replaced_by:
            messages.info(
                self.request, f"Nothing was revoked, because this {self.policy.noun} was already replaced."
            )
        elif form.cleaned_data.get("with_www") and self.variant and self.variant.exclusion:
            actions.revoke_policy(self.caller, self.variant.exclusion)
        return self.redirect_to(self.site_url("exclusion", self.policy.uuid))


def _get_default_scope(url: str, site_keys: list[str]) -> dict[str, str]:
    """Return the form's first values: all that was proved of the site that was linked to, or the only one."""
    initial = base.get_initial_scope(url)
    if not initial and len({sites.registrable_domain(sites.host_of(key)) for key in site_keys}) == 1:
        initial = base.get_initial_scope(sites.pattern(site_keys[0]))
    if initial.get("scope") == ScopeType.ORIGIN:
        site = sites.origin_key(initial["site"])
        for domain in site_keys:
            if site in sites.main_addresses(domain):
                return base.get_initial_scope(sites.pattern(domain))
    return initial


def _applies_to_class(policy: Policy, crawler_class: str) -> bool:
    return policy.crawler_class in (ALL_CLASSES, crawler_class)


def _describe_unowned_site(form: site_forms.ExclusionForm) -> str:
    site = form.cleaned_data["site"]
    if form.cleaned_data["scope"] == ScopeType.DOMAIN:
        return f"First add the whole domain {site.host} under Sites, which needs a DNS record."
    return f"{site.origin} is not one of your sites. Add it under Sites first."
