"""Checks the operator's own templates."""

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.template import Engine, TemplateSyntaxError


def check_templates() -> None:
    """Raise `ImproperlyConfigured` if a template in `UCAP_TEMPLATE_DIR` cannot be compiled."""
    folder = settings.UCAP_TEMPLATE_DIR
    if folder is None:
        return
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.suffix in (".html", ".txt") and name.parts[0] != "static":
            try:
                Engine.get_default().get_template(name.as_posix())
            except (TemplateSyntaxError, UnicodeDecodeError, OSError) as error:
                raise ImproperlyConfigured(f"UCAP_TEMPLATE_DIR: {name}: {error}") from None
