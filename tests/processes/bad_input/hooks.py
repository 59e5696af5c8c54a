"""Loaded by Schemathesis. Gives its calls the right kind of token, and ids that exist."""

import json
import os
import random
import re
from collections import defaultdict
from uuid import uuid4

import schemathesis

SCENE = json.loads(os.environ["TEST_SCENE"])
_known = defaultdict(list, SCENE["known"])
_random = random.Random(0)


@schemathesis.serializer("application/x-ndjson")
def as_lines(context, value):
    return value if isinstance(value, bytes) else json.dumps(value).encode() + b"\n"


@schemathesis.hook
def before_call(context, case, kwargs):
    token = next((token for prefix, token in SCENE["tokens"].items() if case.path.startswith(prefix)), None)
    if token:
        case.headers["Authorization"] = f"Bearer {token}"
    if "Idempotency-Key" in case.headers and _random.random() < 0.9:
        case.headers["Idempotency-Key"] = str(uuid4())
    for values in (case.path_parameters, case.query, case.body):
        _make_real(values)


@schemathesis.hook
def after_call(context, case, response):
    for name, uuid in re.findall(
        r'"(\w+_uuid)":"([0-9a-f-]{36})"', response.content.decode(errors="replace")
    ):
        if uuid not in SCENE["spared"] and name != "authorization_uuid" and uuid not in _known[name]:
            _known[name].append(uuid)
    with open(SCENE["journal"], "a") as journal:  # noqa: PTH123
        print(case.operation.label, response.status_code, file=journal)


def _make_real(values):
    for name, value in values.items() if isinstance(values, dict) else ():
        if isinstance(value, list):
            for item in value:
                _make_real(item)
        # Schemathesis also reuses ids from answers, which could revoke the token in use.
        if (choices := _known.get(name)) and (_random.random() < 0.75 or value in SCENE["spared"]):
            values[name] = _random.choice(choices)
