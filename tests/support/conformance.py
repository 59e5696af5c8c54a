"""Checks every API response that a test gets against the OpenAPI description."""

import re

from jsonschema import Draft202012Validator


class ResponseChecker:
    """An httpx response hook. It ignores paths that the description does not have."""

    def __init__(self, description):
        self._components = description["components"]
        self._paths = [
            (re.compile(re.sub(r"\{\w+\}", "[0-9a-fA-F-]{36}", path)), operations)
            for path, operations in description["paths"].items()
        ]

    def __call__(self, response):
        request = response.request
        operations = next((found for path, found in self._paths if path.fullmatch(request.url.path)), {})
        if operation := operations.get(request.method.lower()):
            described = operation["responses"].get(str(response.status_code))
            assert described, (
                f"{response.status_code} is not described for {request.method} {request.url.path}"
            )
            if response.read():
                schema = described["content"][response.headers["Content-Type"]]["schema"]
                Draft202012Validator({**schema, "components": self._components}).validate(response.json())
