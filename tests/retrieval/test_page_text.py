from lqc_guard.retrieval.page_text import page_text

PAGE = """<div class="mw-parser-output"><style>.infobox{float:right}</style>
<div role="note" class="hatnote">For the film, see elsewhere.</div>
<table class="infobox"><tbody>
<tr><th colspan="2" class="infobox-above">Harbour Light</th></tr>
<tr><th class="infobox-label">Built</th><td>1 May&#160;1889<span style="display:none">(1889-05-01)</span></td></tr>
<tr><td><b>Keepers:</b></td><td><ul><li>Ann Lee</li><li>Bo Ek</li></ul></td></tr>
<tr><td colspan="2"><table><tr><th>Height</th><td>30 m<br>98 ft</td></tr></table></td></tr>
</tbody></table>
<p>The <b>Harbour Light</b> is a <a href="/wiki/Lighthouse">lighthouse</a>
of 10<sup>6</sup> candela.<sup class="reference"><a>[1]</a></sup></p>
<div class="mw-heading"><h2>Visitors</h2><span class="mw-editsection">[edit]</span></div>
<table class="wikitable"><tr><th>Year</th><th>Adults</th><th>Children</th></tr>
<tr><td>2001</td><td>40</td><td>12</td></tr></table>
<ol class="references"><li>A book.</li></ol>
<div class="navbox noprint"><div class="navbar">v t e</div><table><tr><td>Other lights</td></tr></table></div></div>"""


def test_a_page_keeps_its_facts_and_loses_its_clutter():
    assert page_text(PAGE).splitlines() == [
        "Harbour Light",
        "Built: 1 May 1889",
        "Keepers: Ann Lee, Bo Ek",
        "Height: 30 m, 98 ft",
        "The Harbour Light is a lighthouse of 10^6 candela.",
        "Visitors",
        "Year: 2001; Adults: 40; Children: 12",
    ]


def test_empty_pages_and_tables():
    assert page_text("") == page_text("<table><tr></tr></table><table></table>") == ""
