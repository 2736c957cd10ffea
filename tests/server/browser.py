"""Drives the chat page in the system's Chromium. `python -m tests.server.browser` retakes docs/chat-page.png."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from playwright.sync_api import expect, sync_playwright

from lqc_guard import Guard
from lqc_guard.server.app import create_app
from tests.fake_llm import FakeLLM
from tests.server.cases import BAD, CLEAR, EV, VAGUE
from tests.server.hosting import hosted

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    if not CHROMIUM:
        raise RuntimeError("Chromium is not on PATH; run: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE)


def settled(reply):
    expect(reply.locator(".badge:not(.pending)").first).to_be_visible()
    return reply


def send(page, text):
    expect(page.locator("#send")).to_be_enabled()
    page.fill("#message", text)
    page.press("#message", "Enter")
    return page.locator("#log .reply").last


def paste(page, answer, evidence, question=CLEAR, source=""):
    for field, text in {"question": question, "answer": answer, "evidence": evidence, "source": source}.items():
        page.fill(f"#{field}", text)
    page.click("#run")
    return settled(page.locator("#result .reply"))


def screenshot(path):
    """The replies are scripted; the routes and marks are the shipped models' own."""
    tower = Document(EV, metadata={"title": "Eiffel Tower", "source": "https://tower.example/history"})
    age = Document("The legal drinking age in Japan is 20.")
    guard = Guard(retriever=RunnableLambda(lambda query: [tower if "Eiffel" in query else age]))
    turns = {VAGUE: "Which country are you asking about?", "Japan": age.page_content, CLEAR: BAD}
    with FakeLLM(*turns.values()) as llm, hosted(create_app(guard, llm.url)) as url, chromium() as browser:
        page = browser.new_page(viewport={"width": 1180, "height": 780}, device_scale_factor=1.5)
        page.goto(url)
        expect(page.locator("#model")).to_have_value("fake")
        page.fill("#model", "scripted-demo")
        policy = "Items can be returned within 30 days of delivery. Refunds go to the original payment method."
        paste(page, "You can return items within 90 days of delivery.", policy, "How long do I have to return an item?")
        for text in turns:
            reply = settled(send(page, text))
        reply.locator("mark").first.hover()
        page.screenshot(path=path)


if __name__ == "__main__":
    screenshot(Path(__file__).parents[2] / "docs" / "chat-page.png")
