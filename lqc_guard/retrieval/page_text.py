"""A rendered wiki page as plain lines. Unlike the API's own extracts, this keeps infoboxes and other tables."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from lqc_guard.retrieval.html_lines import BREAK, HIDDEN, cell_text, cells_of, lines_of, mark_lines, remove

_CLUTTER = f"""
    {HIDDEN}, .reference, .references, .mw-editsection, .navbox, .navbar, .sidebar, .hatnote, .metadata,
    .noprint, .toc, .mw-empty-elt, .sortkey, [role=navigation]
"""
_FEWEST_COLUMN_HEADS = 3
"""A row of two heads is more often a key and its value."""


def _under_heads(heads: list[str], texts: list[str]) -> str:
    return "; ".join(f"{head}: {text}" if head else text for head, text in zip(heads, texts) if text)


def _under_first(key: str, *values: str) -> str:
    return f"{key.rstrip(': ')}: {'; '.join(values)}" if values else key


def _table_lines(table: LexborNode) -> list[str]:
    """Rows as `key: value`, where the key is the row's first cell or, in a table with column heads, the head."""
    lines = [line for caption in table.css("caption") for line in lines_of(caption)]
    heads: list[str] = []
    for cells in map(cells_of, table.css("tr")):
        texts = list(map(cell_text, cells))
        if len(cells) == 1:
            lines += lines_of(cells[0])
            heads = []
        elif len(cells) >= _FEWEST_COLUMN_HEADS and all(cell.tag == "th" for cell in cells):
            heads = texts
        elif len(texts) == len(heads):
            lines.append(_under_heads(heads, texts))
        elif filled := [text for text in texts if text]:
            lines.append(_under_first(*filled))
    return lines


def page_text(html: str) -> str:
    page = LexborHTMLParser(html)
    remove(page, _CLUTTER)
    for node in page.css("img.mwe-math-fallback-image-inline, img.mwe-math-fallback-image-display"):
        node.insert_after(node.attributes.get("alt") or "")
    mark_lines(page)
    for table in reversed(page.css("table")):
        table.replace_with(BREAK.join(_table_lines(table)))
    return "\n".join(lines_of(page.body)) if page.body else ""
