import re
from pathlib import Path
from textwrap import dedent

DOCS = Path(__file__).parents[2] / "docs"


def code_blocks(page, language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```$", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    return blocks


def block_with(page, words):
    """The one fenced block, perhaps indented in a list, that holds these words."""
    blocks = re.findall(r"^ *```\w+\n(.*?)^ *```$", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    (block,) = (block for block in blocks if words in block)
    return dedent(block)
