import re
from pathlib import Path

from apps.cases.states import TRANSITIONS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_diagram_of_a_case_is_its_table():
    section = (ROOT / "docs/contributing/README.md").read_text().split("### A case")[1].split("###")[0]
    drawn = set(re.findall(r"(\w+) --> (\w+)", section))
    assert drawn == {(status, after) for status, allowed in TRANSITIONS.items() for after in allowed}


def test_every_link_leads_somewhere_and_every_page_is_linked():
    linked = set()
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page, file)
            assert not anchor or anchor in anchors(target), (page, file, anchor)
            linked.add(target)
    assert set(PAGES[2:]) <= linked
