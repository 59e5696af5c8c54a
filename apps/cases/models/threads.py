"""What the portal's mail needs in order to continue a thread that a reporter began."""

from django.db import models

from apps.cases.models.cases import Case


class MailThread(models.Model):
    """The subject of the mail that opened a case, and the id of its reporter's latest mail."""

    case = models.OneToOneField(Case, models.CASCADE, primary_key=True, related_name="+")
    subject = models.TextField(blank=True)
    message_id = models.TextField(blank=True)
