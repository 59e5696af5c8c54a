from django.db.models import TextChoices


class Topic(TextChoices):
    CASES = "cases"
    EXCLUSIONS = "exclusions"
    OWNERSHIP = "ownership"
