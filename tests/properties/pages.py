"""Documents and wiki pages in HTML."""

from selectolax.lexbor import LexborHTMLParser

from lqc_guard.retrieval.files.markup import as_markdown
from lqc_guard.retrieval.html_lines import BREAK
from lqc_guard.retrieval.page_text import page_text
from tests.properties.parser import TRACER, of_text

_PAGES = [
    "<h1>Mill</h1><p>Bring:<ul><li>A kiwi<ol><li>10<sup>2</sup> euros</ol></ul><pre>a\nb</pre>",
    "<table><caption>Fees</caption><tr><th rowspan=2>Plan<th colspan=2>Price<tr><th>Day<th>Year"
    "<tr><td colspan=3>Teams<tr><td>Pro<td>kiwi<td>4</table>",
    "<table><tr><td><b>Owner:</b><td>Ann<br>Bo<tr><td><table><tr><td>Site<td>kiwi</table></table>",
]
_TAGS = [
    *(
        f"<{name}>"
        for name in ("table", "/table", "tr", "td", "th", "caption", "li", "ul", "h2", "p", "pre", "sup", "b")
    ),
    *("<td rowspan=3>", "<td colspan=2>", "<td colspan=²>", "|", "\0", "&shy;"),
]
_MAY_HIDE = "[class], [hidden], [role], [style], style, script, noscript, nav, svg, del, s, strike"


def _shows_tracer(html):
    page = LexborHTMLParser(html)
    if not page.body or page.css_first(_MAY_HIDE):
        return False
    return any(TRACER in node.text(deep=False) for node in page.body.traverse(include_text=True) if node.tag == "-text")


@of_text(_PAGES, _TAGS)
def html_documents(html):
    """What the page shows is in its text, and none of our placeholders."""
    text = as_markdown(LexborHTMLParser(html))
    assert {BREAK, "\0", "\1"}.isdisjoint(text)
    assert TRACER in text or not _shows_tracer(html)


@of_text(_PAGES, _TAGS)
def wiki_pages(html):
    """Likewise, but for a column's head, which is kept only beside the cells under it."""
    text = page_text(html)
    assert all(line == line.strip() != "" for line in text.split("\n") if text)
    assert TRACER in text or "<th" in html.lower() or not _shows_tracer(html)
