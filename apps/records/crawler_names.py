"""What a site's owner calls each crawler class."""

from apps.crawlers.models import CrawlerClass


def get_crawler_names() -> dict[str, str]:
    """Return each class's name as the owner's log has it. The class follows, since several may share one."""
    classes = CrawlerClass.objects.values_list("name", "robots_token")
    return {name: f"{token} ({name})" for name, token in classes}
