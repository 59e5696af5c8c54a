from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from apps.public.metadata import current_metadata


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    return redirect("/bot")


@require_safe
def bot(request: HttpRequest) -> HttpResponse:
    return render(
        request, "public/bot.html", {"ucap": current_metadata(), "contact": settings.UCAP_CONTACT_EMAIL}
    )
