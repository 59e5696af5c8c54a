"""Lets a public page show the form that starts proving a site."""

from django import template

from apps.tenants.forms.public import StopForm

register = template.Library()


@register.simple_tag(takes_context=True)
def get_stop_form(context: template.Context) -> StopForm:
    """Return the page's own `StopForm`, or else an empty one."""
    form = context.get("form")
    return form if isinstance(form, StopForm) else StopForm(signed_in=context["user"].is_authenticated)
