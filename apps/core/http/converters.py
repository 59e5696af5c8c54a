from django.urls.converters import UUIDConverter


class AnyCaseUUID(UUIDConverter):
    """Some logs and spreadsheets write ids in upper case."""

    regex = UUIDConverter.regex.replace("a-f", "a-fA-F")
