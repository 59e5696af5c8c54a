"""Ties the rows of the conformance page to the tests that claim them. Run it to rewrite its lists."""

import ast
import re
from collections import defaultdict

from tests.support.examples import DOCS

PAGE = DOCS / "operators/conformance.md"
ROW = re.compile(
    r"^(?P<start>\| (?P<id>[A-Z]{3}-\d+) \| (?P<level>\w+) \| .*? \|)(?P<tests>[^|]*)\|$", re.MULTILINE
)


def find_marked_tests():
    """Return each requirement's tests, as (name, file). Files are only parsed, so no server starts."""
    found = defaultdict(list)
    for file in sorted(DOCS.parent.glob("tests/**/test_*.py")):
        body = ast.parse(file.read_text()).body
        of_module = [
            node
            for node in body
            if isinstance(node, ast.Assign) and ast.unparse(node.targets) == "pytestmark"
        ]
        for test in body:
            if isinstance(test, ast.FunctionDef) and test.name.startswith("test_"):
                for row in _rows([*of_module, *test.decorator_list]):
                    found[row].append((test.name, file.relative_to(DOCS.parent).as_posix()))
    return found


def find_listed_tests():
    """Return the tests that the page lists for each requirement."""
    return {
        row["id"]: re.findall(r"\[`(\w+)`]\(\.\./\.\./(.*?)\)", row["tests"])
        for row in ROW.finditer(PAGE.read_text())
    }


def rewrite_page():
    """Replace the page's lists with the tests that are marked now."""
    found = find_marked_tests()

    def with_tests(row):
        links = "<br>".join(f"[`{name}`](../../{file})" for name, file in found[row["id"]])
        return f"{row['start']} {links} |"

    PAGE.write_text(ROW.sub(with_tests, PAGE.read_text()))


def _rows(marks):
    calls = (node for mark in marks for node in ast.walk(mark) if isinstance(node, ast.Call))
    ours = (call for call in calls if ast.unparse(call.func) == "pytest.mark.requirement")
    return {argument.value for call in ours for argument in call.args}


if __name__ == "__main__":
    rewrite_page()
