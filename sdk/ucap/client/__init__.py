"""A site administrator's client for any UCAP service."""

from ucap.client.api import Client
from ucap.client.discovery import Discovery, Service
from ucap.client.errors import APIError, ClientError, DiscoveryError
from ucap.client.log_check import Finding, check_entries

__all__ = [
    "APIError",
    "Client",
    "ClientError",
    "Discovery",
    "DiscoveryError",
    "Finding",
    "Service",
    "check_entries",
]
