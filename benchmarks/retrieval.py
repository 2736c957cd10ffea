"""Question to spans through a loopback wiki, against having the right page: python -m benchmarks.retrieval DATA"""

import argparse
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from urllib.parse import unquote

from lqc_guard import Guard, Verification
from recipes.sources import Sources
from recipes.written import Row
from tests.fake_wikipedia import FakeWikipedia

LANGUAGES = ("de", "fi", "sv")


def iou(row: Row, result: Verification) -> float:
    gold = {at for start, end in row["spans"] for at in range(start, end)}
    marked = {at for span in result.spans for at in range(span.start, span.end)}
    return len(gold & marked) / len(gold | marked) if gold | marked else 1.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--limit", type=int, help="score a seeded sample of this many items")
    parser.add_argument("--retrieval-only", action="store_true", help="run no verifier, and list the misses")
    arguments = parser.parse_args()
    sources = Sources(arguments.data)
    articles = sources.rows("passages/wikipedia", "dev")
    by_url = {unquote(article["url"]): article for article in articles}
    rows = [row for row in sources.rows("answers/mushroom", "dev") if row["lang"] in LANGUAGES]
    rows = random.Random(0).sample(rows, min(arguments.limit or len(rows), len(rows)))
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with FakeWikipedia(articles) as wiki:
        retriever = wiki.retriever(timeout=60)
        guard = Guard(classifier=False, retriever=retriever, retrieval_timeout=60)
        for row in rows:
            question, page = row["question"], by_url[unquote(row["wikipedia_url"])]
            sent = len(wiki.requests)
            titles = [document.metadata["title"] for document in retriever.invoke(question)]
            measured: dict[str, float] = {
                "Right language": all(request["language"] == row["lang"] for request in wiki.requests[sent:]),
                "Right page first": titles[:1] == [page["title"]],
                "Right page retrieved": page["title"] in titles,
                "Requests": len(wiki.requests) - sent,
            }
            if not arguments.retrieval_only:
                measured["IoU, retrieved"] = iou(row, guard.verify(question, row["answer"]))
                measured["IoU, right page"] = iou(row, guard.verify(question, row["answer"], [page["text"]]))
            elif page["title"] not in titles:
                print(f"{question} [{wiki.requests[-1]['language']}] wants {page['title']!r}, got {titles}")
            for name, value in measured.items():
                figures[row["lang"]][name].append(value)
                figures["all"][name].append(value)
    print(f"| Language | Items | {' | '.join(figures['all'])} |\n" + "|---" * (len(figures["all"]) + 2) + "|")
    for language in (name for name in (*LANGUAGES, "all") if name in figures):
        means = " | ".join(f"{fmean(values):.3f}" for values in figures[language].values())
        print(f"| {language} | {len(figures[language]['Requests'])} | {means} |")


if __name__ == "__main__":
    main()
