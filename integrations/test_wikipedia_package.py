import pytest
import wikipedia

from integrations.wikipedia_package import WikipediaPackageRetriever
from lqc_guard import Guard
from tests.fake_wikipedia import FakeWikipedia, Scripted

QUESTION, BAD = "When was the Eiffel Tower completed?", "The Eiffel Tower was completed in 1950."


@pytest.fixture
def wiki(monkeypatch):
    with FakeWikipedia([{"title": "Eiffel Tower", "text": "The Eiffel Tower was completed in 1889."}]) as wiki:
        monkeypatch.setattr(wikipedia.wikipedia, "API_URL", wiki.endpoint.format(language="en"))
        wikipedia.search.clear_cache()
        yield wiki


def test_the_guard_checks_against_the_packages_pages(wiki):
    [span] = Guard(retriever=WikipediaPackageRetriever()).verify(QUESTION, BAD).spans
    assert span.text == "1950"
    assert span.evidence.source == "https://en.wikipedia.org/wiki/Eiffel_Tower"


def test_a_refusal_leaves_the_answer_unverified(wiki):
    wiki.script(Scripted(b"Too many requests", 429))
    result = Guard(retriever=WikipediaPackageRetriever()).verify(QUESTION, BAD)
    assert result.status == "unverified"
    assert "search for evidence failed" in result.reason
