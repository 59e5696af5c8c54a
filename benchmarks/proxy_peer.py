"""A mitmproxy add-on that only signs. It runs in mitmproxy's own environment, so it cannot import `ucap`."""

import base64
import time
import uuid

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

KEY = Ed25519PrivateKey.generate()
AGENT = '"https://bots.example.net"'
COMPONENTS = '("@method" "@authority" "@target-uri" "crawler-request-id" "signature-agent")'


def requestheaders(flow) -> None:
    request, request_id, now = flow.request, str(uuid.uuid4()), int(time.time())
    parameters = f'{COMPONENTS};created={now};expires={now + 60};keyid="peer";tag="web-bot-auth"'
    base = (
        f'"@method": {request.method}\n"@authority": {request.host_header}\n"@target-uri": {request.url}\n'
        f'"crawler-request-id": {request_id}\n"signature-agent": {AGENT}\n"@signature-params": {parameters}'
    )
    request.headers["Crawler-Request-ID"] = request_id
    request.headers["Signature-Agent"] = AGENT
    request.headers["Signature-Input"] = f"sig1={parameters}"
    request.headers["Signature"] = f"sig1=:{base64.b64encode(KEY.sign(base.encode())).decode()}:"
