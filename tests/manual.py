"""The manual's pages, read as Markdown."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]


class Page:
    def __init__(self, path):
        self.path, self.text = path, path.read_text(encoding="utf-8")
        self._blocks = MarkdownIt().enable("table").parse(self.text)
        self._inlines = [child for block in self._blocks for child in block.children or ()]

    def fenced(self, *languages):
        return [block for block in self._blocks if block.type == "fence" and block.info in languages]

    @property
    def code_spans(self):
        return [token.content for token in self._inlines if token.type == "code_inline"]

    @property
    def links(self):
        return [url for token in self._inlines if (url := token.attrs.get("href") or token.attrs.get("src"))]

    @property
    def anchors(self):
        """As GitHub makes them."""
        pairs = zip(self._blocks, self._blocks[1:])
        headings = [title.content for block, title in pairs if block.type == "heading_open"]
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    def section(self, heading):
        """The text from that heading up to the next one, of any level."""
        return re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^#+ |\Z)", self.text, re.DOTALL | re.MULTILINE)[1]


def first_column(text):
    """The names that its tables' rows describe."""
    cells = re.findall(r"^\|(.*?)\|", text, re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`([\w./]+)`", cell)}


PAGES = {
    path.relative_to(ROOT).as_posix(): Page(path)
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
}
