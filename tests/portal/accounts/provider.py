from contextlib import contextmanager

import pytest
from django.test import override_settings
from oidc_provider_mock import run_server_in_thread


@contextmanager
def running_provider():
    """Start an OpenID Connect provider on loopback, set the portal to use it, and yield its address."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        with run_server_in_thread() as server:
            issuer = f"http://127.0.0.1:{server.server_port}"
            client = {"UCAP_OIDC_CLIENT_ID": "portal", "UCAP_OIDC_CLIENT_SECRET": "secret"}
            with override_settings(UCAP_OIDC_ISSUER=issuer, **client):
                yield issuer
