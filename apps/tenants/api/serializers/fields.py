from ipaddress import ip_network
from typing import Any

from rest_framework import serializers

from apps.tenants import sites
from apps.tenants.sites import MAX_PREFIX_LENGTH
from ucap.urls import InvalidURL, normalise_path, parse_target


class OriginField(serializers.CharField):
    """An origin as people type it: `Example.org` and `https://example.org/` are the same one."""

    def __init__(self, *, https_only: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.https_only = https_only

    def to_internal_value(self, data: Any) -> Any:
        text = super().to_internal_value(data)
        try:
            target = parse_target(text if "://" in text else f"https://{text}")
        except InvalidURL:
            raise serializers.ValidationError("Give an origin, such as https://example.org.") from None
        if self.https_only and not target.url.startswith("https://"):
            raise serializers.ValidationError(
                "Give the https:// origin. On port 443 it also covers plain HTTP."
            )
        # Dropping a path or a user name silently would act on another site than the one meant.
        if target.request_target != "/" or "@" in text:
            raise serializers.ValidationError(f"Give only the scheme, host and port: {target.origin}")
        if "*" in target.host:
            raise serializers.ValidationError(
                'Give a host name. For all its subdomains, use the "domain" scope.'
            )
        return target


class SitePatternField(OriginField):
    """An origin, or `*.example.org` for a domain with everything under it. Gives a site key."""

    def to_internal_value(self, data: Any) -> str:
        if isinstance(data, str) and data.strip().startswith("*."):
            return sites.domain_key(super().to_internal_value(data.strip().removeprefix("*.")).host)
        return sites.origin_key(super().to_internal_value(data).origin)


class NetworkField(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        try:
            return str(ip_network(super().to_internal_value(data), strict=False))
        except ValueError:
            raise serializers.ValidationError("Give an address or a range, such as 192.0.2.0/24.") from None


class PathPrefixField(serializers.CharField):
    """Refuses what would silently match more, or less, than the person meant."""

    def to_internal_value(self, data: Any) -> str:
        path = super().to_internal_value(data)
        if "?" in path or "#" in path:
            raise serializers.ValidationError("Give only a path. Queries and fragments are never matched.")
        if "*" in path or path.endswith("$"):
            raise serializers.ValidationError(
                "There are no wildcards: /private covers everything beneath it."
            )
        try:
            too_long = len(normalise_path(path)) > MAX_PREFIX_LENGTH
        except InvalidURL as error:
            raise serializers.ValidationError(str(error)) from None
        if too_long:
            raise serializers.ValidationError(
                f"A prefix has at most {MAX_PREFIX_LENGTH} characters, once encoded."
            )
        return path
