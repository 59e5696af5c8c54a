"""A crawler class's Signature Agent Card, as draft-meunier-webbotauth-registry defines it."""

from django.conf import settings
from msgspec import Struct, field

from apps.core.http.urls import absolute_url
from apps.public.metadata import PublishedClass
from ucap.documents import DIRECTORY_PATH


class WebBotAuth(Struct, rename="kebab", omit_defaults=True):
    expected_user_agent: str
    rfc9309_product_token: str
    rfc9309_compliance: bool
    trigger: str
    purpose: str = ""
    targeted_content: str = ""
    rate_control: str = ""
    rate_expectation: str = ""
    ips_uri: str = field(default="", name="ips_uri")


class AgentCard(Struct):
    client_id: str
    client_name: str
    client_uri: str
    contacts: list[str]
    jwks_uri: str
    web_bot_auth: WebBotAuth


def build_agent_card(crawler: PublishedClass) -> AgentCard:
    conduct, bot_page = crawler.conduct, absolute_url("bot")
    controls = {
        "429 with Retry-After": conduct.backs_off,
        "Crawl-delay in robots.txt": conduct.obeys_robots_txt and not conduct.user_initiated,
        f"an exclusion at {bot_page}": crawler.covered,
    }
    delay = conduct.host_delay_seconds
    return AgentCard(
        client_id=crawler.agent_card,
        client_name=conduct.robots_token,
        client_uri=bot_page,
        contacts=[f"mailto:{settings.UCAP_CONTACT_EMAIL}"],
        jwks_uri=settings.UCAP_OPERATOR_URL + DIRECTORY_PATH,
        web_bot_auth=WebBotAuth(
            expected_user_agent=conduct.user_agent,
            rfc9309_product_token=conduct.robots_token,
            rfc9309_compliance=conduct.obeys_robots_txt,
            trigger="fetcher" if conduct.user_initiated else "crawler",
            purpose=", ".join(conduct.uses) or crawler.purpose,
            targeted_content=crawler.fetches,
            rate_control="; ".join(control for control, applies in controls.items() if applies),
            rate_expectation=f"{delay:g} s between requests to a host" if delay else "",
            ips_uri=absolute_url("class_addresses", crawler.name) if crawler.addresses else "",
        ),
    )
