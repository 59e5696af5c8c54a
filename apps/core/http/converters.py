"""URL path converters."""

from django.urls.converters import UUIDConverter


class AnyCaseUUID(UUIDConverter):
    """Matches a UUID in either letter case, since some logs and spreadsheets write upper case."""

    regex = UUIDConverter.regex.replace("a-f", "a-fA-F")
