"""The report, in Chromium."""

import argparse

import pytest
from playwright.sync_api import expect

from lqc_guard.audit import audit
from lqc_guard.cli import example_files
from lqc_guard.verify.remedies import WITHHELD_NOTICE
from tests.audit.logs import BAD, EVIDENCE, FLAWED, QUESTION, chat, logged_verdict, read_lines, write_lines
from tests.server.browser import chromium

MARKUP = '</script><img src="x" onerror="document.title=1"><!-- $data'
SCHEMA = {"type": "function", "function": {"name": "search", "description": "Finds pages."}}
SMILING = f"😀 {BAD}"
SELECT = """(answer, word) => {
    const text = [...answer.childNodes].find((node) => node.data?.includes(word));
    const start = text.data.indexOf(word);
    getSelection().setBaseAndExtent(text, start, text, start + word.length);
    answer.dispatchEvent(new PointerEvent("pointerup"));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def opened(browser):
    """Opens a report, and afterwards requires that it raised nothing and asked for nothing."""
    context, faults = browser.new_context(), []

    def open_page(path):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert faults == []


def report_on(folder, records):
    audit(write_lines(folder / "log.jsonl", records), report=folder / "report.html", notify=len)
    return folder / "report.html"


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    records = [
        chat(EVIDENCE, QUESTION, f"<think>Hmm.</think>{SMILING}"),
        chat(EVIDENCE, QUESTION, f"😀 {EVIDENCE}"),
        chat("Be brief.", "Hi", "Hello!", FLAWED, "Which country?", tools=[SCHEMA]),
    ]
    return report_on(tmp_path_factory.mktemp("reviewed"), records)


def cells(page, table):
    return [row.locator("td").all_inner_texts() for row in page.locator(f"#by-{table} tr:has(td)").all()]


def test_rates_curves_and_filters(opened, tmp_path):
    asking = {"flagged": True, "kind": "incomplete", "need": "place", "score": 0.99, "scores": {"incomplete": 0.999}}
    records = [
        logged_verdict("flagged", 0.6, model="small", tools=["search", "book"]),
        logged_verdict("flagged", 0.99, model="small", time="2026-03-03T00:00:00Z"),
        logged_verdict("supported", 0.2, model="small", tools=["search"]),
        logged_verdict("unverified", None, query=asking, model="large"),
        "{oops",
    ]
    page = opened(report_on(tmp_path, records))
    assert page.locator(".tile strong").all_inner_texts() == ["50%", "25%", "25%", "25%"]
    assert cells(page, "model") == [["small", "3", "", "67%", "0%"], ["large", "1", "", "0%", "100%"]]
    assert cells(page, "tool") == [["search", "2", "", "50%", "0%"], ["book", "1", "", "100%", "0%"]]
    assert [row[:2] for row in cells(page, "day")] == [["2026-03-02", "3"], ["2026-03-03", "1"]]
    assert [cells(page, table)[0][0].split()[0] for table in ("kind", "need")] == ["incomplete", "place"]
    rates = [text.split()[0] for text in page.locator("#by-strictness li").all_inner_texts()]
    assert rates == [*["25%"] * 5, *["50%"] * 3, *["75%"] * 3]
    expect(page.locator("#by-sensitivity .current")).to_contain_text("25%")
    expect(page.locator("#problems")).to_contain_text("log.jsonl:5: The line is not valid JSON")

    expect(page.locator(".card .answers .badge")).to_have_text(["flagged", "flagged", "unverified"])
    expect(page.locator(".card").first).to_contain_text("Chance of an error: 99%")
    expect(page.locator(".marking")).to_have_count(0)  # There is no text to mark.
    page.select_option("#filter-tool", "book")
    expect(page.locator(".card")).to_contain_text(["log.jsonl:1, turn 1"])
    page.fill("#search", "absent")
    expect(page.locator(".card")).to_have_count(0)


def test_a_rejected_answer_counts_under_its_recorded_fault_and_its_notice_cannot_be_marked(opened, tmp_path):
    withheld = logged_verdict("flagged", 0.9, fault="unsupported", **chat(EVIDENCE, QUESTION, WITHHELD_NOTICE))
    withheld["lqc_guard"]["verification"] |= {"spans": [], "action": "withheld"}
    revised = logged_verdict("supported", fault="unsupported")
    others = [logged_verdict("flagged", 0.6, fault="contradicted"), logged_verdict(fault="no fault of ours")]
    page = opened(report_on(tmp_path, [withheld, revised, *others]))
    assert {row[0].split()[0]: row[1] for row in cells(page, "fault")} == {"unsupported": "2", "contradicted": "1"}
    card = page.locator(".card").first
    expect(card).to_contain_text("The model's answer was withheld.")
    expect(card.locator(".queries .marking")).to_have_count(1)
    expect(card.locator(".answers .marking")).to_have_count(0)


def test_a_right_flag_without_spans_is_saved_as_a_false_answer(opened, tmp_path):
    record = logged_verdict("flagged", 0.9, **chat(EVIDENCE, QUESTION, BAD))
    record["lqc_guard"]["verification"]["spans"] = []
    page = opened(report_on(tmp_path, [record]))
    page.click(".answers [name=Right]")
    with page.expect_download() as download:
        page.click("#save-answers")
    assert read_lines(download.value.path())[0]["spans"] == [[0, len(BAD)]]


def test_a_reply_that_passed_despite_its_scores_counts_at_no_sensitivity(opened, tmp_path):
    page = opened(report_on(tmp_path, [logged_verdict(query={"score": 0.999, "scores": {"incomplete": 0.999}})]))
    assert {text.split()[0] for text in page.locator("#by-sensitivity li").all_inner_texts()} == {"0%"}


def test_the_worst_are_kept_of_more_than_are_shown(opened, tmp_path):
    scores = [0.5 + at / 1000 for at in range(300)]
    page = opened(report_on(tmp_path, [*(logged_verdict("flagged", score) for score in scores), logged_verdict()]))
    expect(page.locator(".tile.flagged strong")).to_have_text(">99%")
    expect(page.locator("#shown")).to_have_text("Showing 25 of the 200 turns in this list.")
    expect(page.locator(".card").first).to_contain_text("log.jsonl:300,")
    page.click("#more")
    expect(page.locator(".card")).to_have_count(50)


def test_log_text_stays_text(opened, tmp_path):
    record = logged_verdict("flagged", 0.9, model=MARKUP, tools=[MARKUP, "__proto__"], **chat(MARKUP, MARKUP, MARKUP))
    [span] = record["lqc_guard"]["verification"]["spans"]
    span |= {"text": MARKUP, "explanation": MARKUP, "evidence": {"text": MARKUP, "source": "javascript:alert(1)"}}
    page = opened(report_on(tmp_path, [record, {MARKUP: 1}]))
    assert page.locator(".answer").inner_text() == cells(page, "model")[0][0] == MARKUP
    assert page.locator("img, a:not([href^='#'])").count() == 0
    assert page.title() == "Audit of logged answers"


def test_a_flagged_answer_is_shaded_with_its_evidence(opened, reviewed):
    page = opened(reviewed)
    page.set_viewport_size({"width": 375, "height": 700})
    card = page.locator(".card").first
    expect(card.locator(".answer")).to_have_text(SMILING)
    expect(card.locator(".answer .wrong")).to_have_text("1950")
    expect(card.locator(".findings")).to_contain_text("The evidence gives 1889.")
    expect(card.locator(".findings blockquote")).to_have_text(f"System prompt: {EVIDENCE}")
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_marks_outlast_a_reload_and_become_examples(opened, reviewed, tmp_path, capsys):
    def card(place):
        return page.locator(".card", has_text=f"log.jsonl:{place}")

    def saved(button):
        with page.expect_download() as download:
            page.click(button)
        download.value.save_as(path := tmp_path / download.value.suggested_filename)
        return path

    page = opened(reviewed)
    page.select_option("#list", "sample")
    card("1,").locator(".answers [name=Right]").click()
    card("2,").locator(".answers [name=Wrong]").click()
    card("2,").locator(".answer").evaluate(SELECT, "1889")
    card("3, turn 1").locator(".answers [name=Right]").click()
    card("1,").locator(".queries [name=Wrong]").click()
    card("1,").locator(".queries select").select_option("ambiguous")
    card("3, turn 2").locator(".queries [name=Wrong]").click()
    card("2,").locator(".queries [name=Right]").dblclick()  # The second press takes the mark back.
    page.reload()
    assert page.inner_text("#marked") == "Marked: 3 answers and 2 questions"
    answers, queries = saved("#save-answers"), saved("#save-queries")

    options = argparse.Namespace(format=None, encoding=None, column=None)
    examples = example_files.answer_examples(answers, options)
    assert [[one.answer[start:end] for start, end in one.spans] for one in examples] == [["1950"], ["1889"], []]
    assert [(passage.role, passage.text) for passage in examples[0].evidence] == [
        ("system", EVIDENCE),
        ("user", QUESTION),
    ]
    missed, needless = example_files.query_examples(queries, options)
    assert (missed.text, missed.labels["ambiguous"], needless.text, needless.flawed) == (QUESTION, 1, FLAWED, False)
    assert [text for _, text in needless.history][-3:] == ["Be brief.", "Hi", "Hello!"]
    assert read_lines(queries)[1]["tools"] == [SCHEMA]
    assert capsys.readouterr().err == ""

    assert [one.answer for one in example_files.logged_answers(answers, options)] == ["Hello!"]
    assert [one.text for one in example_files.prompts(queries, options)] == [FLAWED]
