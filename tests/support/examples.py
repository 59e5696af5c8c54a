"""Reads the manual's examples, so that tests can run them."""

import re
from pathlib import Path
from textwrap import dedent

DOCS = Path(__file__).parents[2] / "docs"


def code_blocks(page, language):
    """Return the page's fenced blocks in this language."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```$", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    return blocks


def block_with(page, words):
    """Return the page's one fenced block that contains these words. It may be indented in a list."""
    blocks = re.findall(r"^ *```\w+\n(.*?)^ *```$", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    (block,) = (block for block in blocks if words in block)
    return dedent(block)
