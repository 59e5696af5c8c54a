import re
from pathlib import Path

from apps.cases.states import TRANSITIONS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    """The page without its code blocks, where `# comment` is no heading."""
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """Each relative link of the page, as (file, anchor)."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_diagram_of_a_case_is_its_table():
    section = (ROOT / "docs/contributing/states.md").read_text().split("## A case")[1].split("##")[0]
    drawn = set(re.findall(r"(\w+) --> (\w+)", section))
    assert drawn == {(status, after) for status, allowed in TRANSITIONS.items() for after in allowed}


def test_every_relative_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.relative_to(ROOT)}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached, waiting = set(), {ROOT / "README.md"}
    while waiting:
        reached |= waiting
        waiting = {target for page in waiting for target, _ in links(page) if target in PAGES} - reached
    assert set(PAGES) - reached == set()


def test_every_page_that_the_code_names_exists():
    folders = ("apps", "benchmarks", "sdk", "tests", "ucap_portal")
    files = [ROOT / "Makefile", *(file for folder in folders for file in (ROOT / folder).rglob("*.py"))]
    named = {name for file in files for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
