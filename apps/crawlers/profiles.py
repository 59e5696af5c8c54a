"""Validates a crawler class's profile: the description and the promises on the bot page."""

import re
from collections.abc import Callable, Iterable
from ipaddress import get_mixed_type_key, ip_interface
from typing import Any

import msgspec

from apps.core.problems import Conflict, Problem
from apps.crawlers.models import MAX_TEXT_LENGTH, MAX_TOKEN_LENGTH, MAX_USER_AGENT_LENGTH, CrawlerClass
from ucap.urls import InvalidURL, parse_target
from ucap.usage import LABELS, Use
from ucap.wire import AgentForm, Platform

MAX_DELAY_SECONDS = 300  # Crawlers wait no longer than this for one host, unless they are told to.
MAX_PLATFORM_DOMAINS = 500  # They are sent with every sync.
MAX_ADDRESS_RANGES = 2000
# Sites let these ranges through their firewalls, and no operator holds a wider one.
SHORTEST_PREFIXES = {4: 8, 6: 16}
# What a class gets when it becomes user-initiated, unless other values are given with that.
USER_INITIATED_PACE: dict[str, Any] = {"host_delay_seconds": 0, "platforms": ()}

_PRODUCT = r"[A-Za-z_-]+"  # RFC 9309's product token
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def apply_profile(
    crawler_class: CrawlerClass, values: dict[str, Any], others: list[CrawlerClass]
) -> dict[str, Any]:
    """Validate and set these fields without saving, and return those that changed.

    `others` are the other classes, whose robots.txt tokens and User-Agents it must not share.
    """
    # A conflict that is already stored must not block other changes to the class.
    known_conflicts = list_conflicting_classes(crawler_class, others) if crawler_class.pk else []
    if values.get("user_initiated") and not crawler_class.user_initiated:
        values = USER_INITIATED_PACE | values
    checked = {name: FIELD_CLEANERS[name](value) for name, value in values.items()}
    changed = {name: value for name, value in checked.items() if getattr(crawler_class, name) != value}
    if changed.get("user_initiated") and crawler_class.covered:
        changed["covered"] = False
    for name, value in changed.items():
        setattr(crawler_class, name, value)
    if not crawler_class.robots_token:
        crawler_class.robots_token = _default_token(crawler_class, others)
    if crawler_class.robots_token.lower() not in crawler_class.effective_user_agent.lower():
        raise Problem(
            f"The User-Agent must contain the robots.txt token {crawler_class.robots_token}, "
            "or sites cannot tell what to write in their robots.txt. Change both together."
        )
    for other in list_conflicting_classes(crawler_class, others):
        if other not in known_conflicts:
            raise Conflict(
                f"Sites could not tell this class from {other.name}, which is {other.robots_token} in "
                f"robots.txt and sends {other.effective_user_agent}. "
                "Give it a robots.txt token and a User-Agent of its own."
            )
    return changed


def list_conflicting_classes(
    crawler_class: CrawlerClass, classes: Iterable[CrawlerClass]
) -> list[CrawlerClass]:
    """Return the other classes that have its robots.txt token or its User-Agent, in any letter case."""
    token, user_agent = crawler_class.robots_token.lower(), crawler_class.effective_user_agent.lower()
    return [
        other
        for other in classes
        if other.pk != crawler_class.pk
        and (other.robots_token.lower() == token or other.effective_user_agent.lower() == user_agent)
    ]


def _default_token(crawler_class: CrawlerClass, others: list[CrawlerClass]) -> str:
    """Return the product in the class's User-Agent, or else one from its name: `news-feed` is NewsFeedBot."""
    if product := re.search(rf"(?:^(?!Mozilla/)|compatible; )({_PRODUCT})", crawler_class.user_agent):
        return product[1][:MAX_TOKEN_LENGTH]
    token = _token_from_name(crawler_class.name)
    if any(other.robots_token.lower() == token.lower() for other in others):
        # A token cannot hold digits, so `user2` beside `user` is UserTwoBot.
        token = _token_from_name(
            re.sub(r"\d", lambda digit: f"-{_DIGITS[int(digit[0])]}-", crawler_class.name)
        )
    return token


def _token_from_name(name: str) -> str:
    words = re.findall(r"[a-z]+", name.removesuffix("bot"))
    return "".join(map(str.capitalize, words))[: MAX_TOKEN_LENGTH - len("Bot")] + "Bot"


def _clean_text(text: str) -> str:
    text = " ".join(text.split())
    if len(text) > MAX_TEXT_LENGTH or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", text):
        raise Problem(f"A description is up to {MAX_TEXT_LENGTH} printable characters.")
    return text


def _clean_user_agent(text: str) -> str:
    if not re.fullmatch(rf"[ -~]{{0,{MAX_USER_AGENT_LENGTH}}}", text := text.strip()):
        raise Problem(f"A User-Agent is one line of up to {MAX_USER_AGENT_LENGTH} ASCII characters.")
    return text


def _clean_token(text: str) -> str:
    if not re.fullmatch(_PRODUCT, text := text.strip()) or len(text) > MAX_TOKEN_LENGTH:
        raise Problem(f'A robots.txt token is up to {MAX_TOKEN_LENGTH} letters, "-" and "_".')
    return text


def _clean_agent_form(text: str) -> str:
    try:
        return AgentForm(text).value
    except ValueError:
        raise Problem("Signature-Agent has the string form or the dictionary form.") from None


def _clean_delay(seconds: float) -> float:
    if not 0 <= seconds <= MAX_DELAY_SECONDS:
        raise Problem(f"A delay is from 0 to {MAX_DELAY_SECONDS} seconds.")
    return float(seconds)


def _clean_domain(text: str) -> str:
    name = text.strip().removeprefix("*").removeprefix(".")
    try:
        target = parse_target(name if "://" in name else f"https://{name}")
        if target.origin == f"https://{target.host}" and not target.path and "*" not in target.host:
            return target.host
    except InvalidURL:
        pass
    raise Problem(f"{text!r} is not a domain name, such as myshopify.com.")


def _clean_platforms(platforms: Iterable[Platform]) -> list[dict[str, Any]]:
    checked = [
        Platform(_clean_text(name), tuple(dict.fromkeys(map(_clean_domain, domains))), _clean_delay(delay))
        for name, domains, delay in map(msgspec.structs.astuple, platforms)
    ]
    domains = [domain for platform in checked for domain in platform.domains]
    if not all(platform.name and platform.domains for platform in checked):
        raise Problem("A platform needs a name and at least one domain.")
    if len(domains) > MAX_PLATFORM_DOMAINS:
        raise Problem(f"A class's platforms have at most {MAX_PLATFORM_DOMAINS} domains.")
    for platform in checked:
        others = {domain for other in checked if other is not platform for domain in other.domains}
        for domain in platform.domains:
            if any(f".{domain}".endswith(f".{other}") for other in others):
                raise Problem(f"{domain} would belong to two platforms.")
    return list(msgspec.json.decode(msgspec.json.encode(checked)))


def split_list(text: str) -> list[str]:
    """Split typed values at commas, semicolons, spaces and line ends, and drop quotes around them."""
    return re.findall(r"""[^\s,;"'\[\]\ufeff\u200b]+""", text)


def _clean_addresses(ranges: Iterable[str]) -> list[str]:
    networks = set()
    for text in ranges:
        try:
            interface = ip_interface(text)
        except ValueError:
            interface = None
        if interface is None or "%" in text:
            raise Problem(f"{text!r} is not an IP address or a range such as 192.0.2.0/24.")
        network = interface.network
        if interface.ip != network.network_address:
            raise Problem(f"{text} is ambiguous. Write {network} for the range, or {interface.ip} alone.")
        if network.prefixlen < SHORTEST_PREFIXES[network.version]:
            raise Problem(f"{network} is wider than any one operator's range.")
        networks.add(network)
    if len(networks) > MAX_ADDRESS_RANGES:
        raise Problem(f"A class has at most {MAX_ADDRESS_RANGES:,} address ranges.")
    return [str(network) for network in sorted(networks, key=get_mixed_type_key)]


def _clean_uses(names: Iterable[str]) -> list[str]:
    known = LABELS | {Use.OTHER.value: Use.OTHER}
    chosen = set()
    for name in names:
        if not (use := known.get(name.lower().replace("_", "-"))):
            raise Problem(f"{name!r} is not a use. Choose from {', '.join(Use)}.")
        chosen.add(use)
    return [use.value for use in Use if use in chosen]


FIELD_CLEANERS: dict[str, Callable[[Any], Any]] = {
    "purpose": _clean_text,
    "fetches": _clean_text,
    "use_of_results": _clean_text,
    "uses": _clean_uses,
    "user_initiated": bool,
    "addresses": _clean_addresses,
    "user_agent": _clean_user_agent,
    "robots_token": _clean_token,
    "obeys_robots_txt": bool,
    "host_delay_seconds": _clean_delay,
    "platforms": _clean_platforms,
    "backs_off": bool,
    "renders_pages": bool,
    "signature_agent": _clean_agent_form,
}
