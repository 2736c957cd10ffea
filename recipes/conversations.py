"""Examples with context, for the second look; and those that teach the first what a reply and a request are."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lqc_guard.query.reading import REQUEST_CHARACTERS, Utterance, focused, request_candidates
from lqc_guard.training.examples import QueryExample
from recipes.query_labels import CLEAR, CLEAR_BUT_FOR_TIME, lacking
from recipes.query_variants import messages, with_places
from recipes.sampling import some
from recipes.scenes import scene_examples
from recipes.sources import Sources
from recipes.twins import written_rows
from recipes.written import Row, written_lines, written_pairs

_FOLLOW_UPS = {"qrecc": 650, "canard": 150, "mtrag": 200, "oasst_followups": 150}
_LONG_PROMPTS = {"arena_hard": 300, "self_instruct": 100, "oasst": 130, "gsm8k": 70, "opentrivia": 70, "dolly": 70}
_PLACE_PAIRS = 800
_TOPIC_CHANGES = 200
_IDLE_CONTEXTS = 500
_PASTED_REQUESTS = 250
_LATER_CHAT_SHARE = 0.2
_PLACED_COPIES, _REPLY_COPIES, _ASIDE_COPIES, _REQUEST_COPIES = 5, 6, 3, 2
_LIKELIEST_SENTENCES = 3
_STORY_SENTENCES = 3
_FOLLOWED_MESSAGES, _ONE_EXCHANGE = 4, 2
_SHORT_ANSWERS = 600
_SHORTEST_SURE_REQUEST = 5
"""In words. A shorter message that is clear may be a reply."""


def _history_of(row: Row) -> list[Utterance]:
    return [Utterance(message["role"], message["content"]) for message in row.get("history", [])]


def _focused(example: QueryExample, rng: random.Random) -> QueryExample:
    """Any of a clear prompt's likeliest sentences may be taken for its request."""
    query = focused(example.query, rng.choice(request_candidates(example.text)[:_LIKELIEST_SENTENCES]))
    return replace(example, text=query.text, history=query.history)


def written_scenes(rng: random.Random) -> Iterator[QueryExample]:
    for example in scene_examples("train"):
        # Which sentence of a long one is flawed is not recorded.
        if not example.flawed or len(example.text) <= REQUEST_CHARACTERS:
            yield _focused(example, rng)


def long_prompts(sources: Sources, rng: random.Random) -> Iterator[QueryExample]:
    for source, most in _LONG_PROMPTS.items():
        rows = sources.rows(f"queries/{source}")
        prompts = [f"{row['text']}\n\n{row.get('context') or ''}".strip() for row in rows]
        for text in some([text for text in prompts if len(text) > REQUEST_CHARACTERS], most, rng):
            yield _focused(QueryExample(text, CLEAR, source), rng)


class Contexts:
    """Puts labelled queries after conversations that do, or do not, settle them."""

    def __init__(self, sources: Sources, queries: Sequence[QueryExample], rng: random.Random) -> None:
        self._queries, self._rng = queries, rng
        self._follow_ups = [
            row
            for source, most in _FOLLOW_UPS.items()
            for row in some([row for row in sources.rows(f"queries/{source}") if row.get("history")], most, rng)
        ]
        self._placed, self._unplaced = messages("placed", rng, _PLACED_COPIES), messages("unplaced", rng)
        self._openers = written_pairs("context/openers.txt")
        self._asides = written_lines("context/asides.txt")

    def __iter__(self) -> Iterator[QueryExample]:
        yield from self._with_places()
        yield from self._unsettled()
        for text in self._rng.choices(written_lines("context/requests.txt"), k=_PASTED_REQUESTS):
            yield QueryExample(text, CLEAR, "context", history=self._story())

    def following(self) -> Iterator[QueryExample]:
        for row in self._follow_ups:
            history = _history_of(row)[-_FOLLOWED_MESSAGES:]
            yield _focused(QueryExample(row["text"], CLEAR, row["source"], history=history), self._rng)

    def _said(self, turn: Utterance) -> list[Utterance]:
        if turn.role == "system" or self._rng.random() < _LATER_CHAT_SHARE:  # The latter is the start of a prompt.
            return [turn]
        return [turn, Utterance("assistant", self._rng.choice(self._openers)[1])]

    def _story(self) -> list[Utterance]:
        return [Utterance("user", " ".join(self._rng.sample(self._asides, _STORY_SENTENCES)))]

    def _idle(self) -> list[Utterance]:
        asked, answered = self._rng.choice(self._openers)
        greeting = [Utterance("user", asked), Utterance("assistant", answered)]
        unplaced = self._said(self._rng.choice(self._unplaced))
        return self._rng.choice([greeting, unplaced, unplaced, self._story()])

    def _with_places(self) -> Iterator[QueryExample]:
        rng = self._rng
        placeless = [query.text for query in self._queries if query.labels.get("place") == 1]
        for number, text in enumerate(rng.choices(placeless, k=_PLACE_PAIRS)):
            later = self._idle() if rng.random() < _LATER_CHAT_SHARE else []
            placed = self._said(rng.choice(self._placed))
            for labels, history in ((CLEAR_BUT_FOR_TIME, placed), (lacking("place"), self._idle())):
                yield QueryExample(text, labels, "context", history=history + later, family=f"place {number}")
        questions = [row["a"] for row in written_rows("no_claim") if row["a"].endswith("?")]
        for text in rng.choices(placeless, k=_TOPIC_CHANGES):
            history = [Utterance("user", rng.choice(placeless)), Utterance("assistant", rng.choice(questions))]
            if self._follow_ups:
                history = rng.choice([history, _history_of(rng.choice(self._follow_ups))[-_ONE_EXCHANGE:]])
            yield QueryExample(text, lacking("place"), "context", history=history)

    def _unsettled(self) -> Iterator[QueryExample]:
        """Flaws that no context mends, and clear queries, so that idle talk changes no verdict."""
        standalone = [query for query in self._queries if query.labels.get("incomplete") == 0]
        for flawed in (True, False):
            for query in some([query for query in standalone if query.flawed == flawed], _IDLE_CONTEXTS, self._rng):
                yield replace(query, history=self._idle())


def without_context(examples: Sequence[QueryExample]) -> list[QueryExample]:
    """For the first look. A message that is flawed in any context is one that needs a second."""
    found: dict[str, QueryExample] = {}
    for example in examples:
        if example.text not in found or example.flawed:
            found[example.text] = replace(example, history=(), tools=(), family="")
    return list(found.values())


def as_request(example: QueryExample) -> QueryExample:
    """Small talk, statements and short messages could be replies or asides too, and get neither label."""
    is_unsure = example.source in ("ms_chitchat", "context", "clinc150") or example.labels.get("vague")
    if is_unsure or "incomplete" not in example.labels:
        return example
    if not example.flawed and len(example.text.split()) < _SHORTEST_SURE_REQUEST:
        return example
    return replace(example, labels={**example.labels, "reply": 0, "request": 1})


def replies_and_asides(sources: Sources, rng: random.Random) -> Iterator[QueryExample]:
    answers = [row["answers"][0] for row in sources.rows("queries/ambignq") if row.get("answers")]
    stated = [turn.text for turn in messages("placed", rng) if turn.role == "user" and "?" not in turn.text]
    replies = with_places("context/replies.txt", rng, _REPLY_COPIES)
    for text in [*replies, *some(answers, _SHORT_ANSWERS, rng), *stated]:
        yield QueryExample(text, {"reply": 1}, "context")
    unplaced = [turn.text for turn in messages("unplaced", rng) if turn.role == "user" and "?" not in turn.text]
    for text in [*written_lines("context/asides.txt") * _ASIDE_COPIES, *stated, *unplaced]:
        yield QueryExample(text, {"request": 0}, "context")
    for text in written_lines("context/requests.txt") * _REQUEST_COPIES:
        yield QueryExample(text, {"request": 1, "reply": 0}, "context")
