"""An operator's website and UCAP service, with no more than the draft shows."""

import json
import time

from tests.sdk.servers import Server
from ucap.documents import (
    DIRECTORY_MEDIA_TYPE,
    DIRECTORY_PATH,
    DIRECTORY_TAG,
    METADATA_PATH,
    METADATA_TAG,
    sign_document,
)
from ucap.keys import PrivateKey

PROBLEM = {"Content-Type": "application/problem+json"}


class Operator(Server):
    def __init__(self, ssl_context):
        super().__init__(ssl_context)
        self.key, self.documents = PrivateKey.generate(), {}
        self.replies = []
        """What the API answers next: `(status, headers, JSON)`, or a function of the request."""
        self.publish_keys([self.key.public_jwk])
        self.publish_metadata()

    def publish_keys(self, keys, **headers):
        self._publish(DIRECTORY_PATH, {"keys": keys}, DIRECTORY_MEDIA_TYPE, {"tag": DIRECTORY_TAG}, headers)

    def publish_metadata(self, at=None, signing=(), headers=(), **members):
        metadata = {
            "ucap_version": "1",
            "verification_base": f"{at or self.url}/ucap/v1",
            "authorization_endpoint": f"{at or self.url}/ucap/v1/authorizations",
            "retention_days": 30,
            "supported_features": ["request-verification", "abuse-reports", "exclusions"],
        }
        signing = None if signing is None else {"tag": METADATA_TAG, **dict(signing)}
        self._publish(METADATA_PATH, metadata | members, "application/json", signing, dict(headers))

    def _publish(self, path, document, media_type, signing, headers):
        body, now = json.dumps(document).encode(), int(time.time())
        usual = {
            "keys": [self.key],
            "authority": f"127.0.0.1:{self.port}",
            "created": now,
            "expires": now + 3600,
        }
        signature = sign_document(body, **usual | signing) if signing else {}
        self.documents[path] = (
            200,
            {"Content-Type": media_type, "Cache-Control": "max-age=600"} | signature | headers,
            body,
        )

    @property
    def calls(self):
        return [request for request in self.log if request.target not in self.documents]

    def respond(self, request):
        if request.target in self.documents:
            return self.documents[request.target]
        if not self.replies:
            return 400 if request.method == "POST" else 401, PROBLEM, b"{}"
        reply = self.replies.pop(0)
        status, headers, body = reply(request) if callable(reply) else reply
        return status, headers, json.dumps(body).encode()
