"""A website behind a proxy, which answers with what the middleware found."""

import os
import ssl

from ucap import Verifier
from ucap.middleware import KEY, ASGIMiddleware


async def _answer(scope, receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send(
        {"type": "http.response.body", "body": str(scope[KEY].request_uuid or scope[KEY].reason).encode()}
    )


app = ASGIMiddleware(
    _answer,
    Verifier(
        public_origin=os.environ["PUBLIC_ORIGIN"],
        trusted_networks=["127.0.0.0/8"],
        ssl_context=ssl.create_default_context(cafile=os.environ["UCAP_CA_BUNDLE"]),
    ),
)
