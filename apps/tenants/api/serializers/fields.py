"""API fields for sites, networks and path prefixes."""

from contextlib import suppress
from ipaddress import ip_network
from typing import Any

from rest_framework import serializers

from apps.tenants import sites
from apps.tenants.sites import MAX_PREFIX_LENGTH
from ucap.urls import InvalidURL, normalise_path


class OriginField(serializers.CharField):
    """An origin as people type it: `Example.org` and `https://example.org/` are the same. Gives a Target."""

    def __init__(self, *, https_only: bool = False, allow_link: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.https_only, self.allow_link = https_only, allow_link

    def to_internal_value(self, data: Any) -> Any:
        target = _parse_origin(super().to_internal_value(data), allow_link=self.allow_link).target
        if self.https_only and not target.url.startswith("https://"):
            raise serializers.ValidationError(
                "Give the https:// origin. On port 443 it also covers plain HTTP."
            )
        return target


class SitePatternField(serializers.CharField):
    """An origin, or `*.example.org` for a domain with everything under it. Gives a site key.

    With `allow_link`, the address of any page gives its site.
    """

    def __init__(self, *, allow_link: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.allow_link = allow_link

    def to_internal_value(self, data: Any) -> str:
        address = _parse_origin(
            super().to_internal_value(data), allow_wildcard=True, allow_link=self.allow_link
        )
        target = address.target
        return sites.domain_key(target.host) if address.is_whole_domain else sites.origin_key(target.origin)


class PastedOriginField(serializers.CharField):
    """A site's name, or the address of any page on it. Gives the origin as text."""

    def to_internal_value(self, data: Any) -> str:
        with suppress(InvalidURL):
            address = sites.parse_address(super().to_internal_value(data))
            if not address.has_user_name and "*" not in address.target.host:
                return address.target.origin
        raise serializers.ValidationError("Enter the site's address, like example.org.")


class NetworkField(serializers.CharField):
    """An IP address or range. Gives the range in CIDR notation."""

    def to_internal_value(self, data: Any) -> str:
        try:
            return str(ip_network(super().to_internal_value(data), strict=False))
        except ValueError:
            raise serializers.ValidationError("Give an address or a range, such as 192.0.2.0/24.") from None


class PathPrefixField(serializers.CharField):
    """A path prefix. Refuses anything that would silently match more, or less, than was meant."""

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


def _parse_origin(text: str, *, allow_wildcard: bool = False, allow_link: bool = False) -> sites.SiteAddress:
    try:
        address = sites.parse_address(text, allow_wildcard=allow_wildcard)
    except InvalidURL:
        raise serializers.ValidationError("Give an origin, such as https://example.org.") from None
    # Dropping a path or a user name silently would act on another site than the one meant.
    if (address.target.request_target != "/" and not allow_link) or address.has_user_name:
        raise serializers.ValidationError(f"Give only the scheme, host and port: {address.target.origin}")
    if "*" in address.target.host:
        raise serializers.ValidationError('Give a host name. For all its subdomains, use the "domain" scope.')
    return address
