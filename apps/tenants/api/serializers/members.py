"""The serializer of a membership."""

from rest_framework import serializers

from apps.tenants.models import Membership


class MemberSerializer(serializers.Serializer[Membership]):
    member_uuid = serializers.UUIDField(source="uuid")
    email = serializers.EmailField(source="user.email")
    role = serializers.CharField()
