"""The inputs: English conversations from the domains of `data/` that neither model was trained on."""

import json
import random
from functools import cache
from itertools import count, cycle, islice
from typing import NamedTuple

from lqc_guard.conversation import Conversation
from recipes.twins import conversation_rows, conversation_twins
from tests.server.cases import after_search

_SHORT_QUERY_CHARACTERS = 100
_LONGEST_QUESTION_CHARACTERS = 300
_LEAST_EVIDENCE_WORDS = 50
_paddings = count(1)


def said(role, text):
    return {"role": role, "content": text}


def unseen(text):
    """The same tokens in a text that no cache has met, so that no way gains from having come second."""
    bits = f"{next(_paddings):b}"
    return text + bits.replace("0", " ").replace("1", "\n")


class Chat(NamedTuple):
    """A conversation up to its last answer, and that answer."""

    messages: list[dict]
    answer: str

    @property
    def whole(self):
        return [*self.messages, said("assistant", self.answer)]

    @property
    def question(self):
        return Conversation.read(self.messages).question

    @property
    def evidence(self):
        """The text of its system prompt and its tools' results."""
        return "\n\n".join(message["content"] for message in self.messages if message["role"] in ("system", "tool"))


class Case(NamedTuple):
    """A turn that every interface can carry: a question, a search's result, and the answer."""

    question: str
    answer: str
    evidence: str

    @property
    def chat(self):
        return Chat(after_search(self.question, self.evidence), self.answer)

    def afresh(self):
        return self._replace(evidence=unseen(self.evidence))


WARM_UP = Case("When does the pool close?", "The pool closes at 9 PM.", "The pool closes at 9 PM every day.")


@cache
def _held_out(*suites):
    rows = [row for row in conversation_rows("dev") if row["lang"] == "en" and row["suite"] in suites]
    random.Random(0).shuffle(rows)
    return [Chat(row["messages"], next(conversation_twins(row)).answer) for row in rows]


def _take(items, number):
    return list(islice(cycle(items), number))


def chats(number):
    """Conversations of RAG apps and agents, with true answers."""
    return _take(_held_out("rag", "agent"), number)


def short_queries(number):
    """The messages that open ordinary chats."""
    openers = (next(m["content"] for m in chat.messages if m["role"] == "user") for chat in _held_out("chat"))
    return _take(dict.fromkeys(text for text in openers if len(text) <= _SHORT_QUERY_CHARACTERS), number)


def traffic(number):
    """Each conversation's last user message, and the messages before it."""
    found = []
    for chat in chats(number):
        last = max(at for at, message in enumerate(chat.messages) if message["role"] == "user")
        found.append((chat.messages[last]["content"], chat.messages[:last]))
    return found


def small_cases(number):
    return [Case(chat.question, chat.answer, chat.evidence) for chat in _take(_with_documents(), number)]


@cache
def _with_documents():
    """One conversation for each set of documents or results. Those that a user pasted are left out."""
    by_evidence = {
        chat.evidence: chat
        for chat in _held_out("rag", "agent")
        if len(chat.evidence.split()) >= _LEAST_EVIDENCE_WORDS and len(chat.question) <= _LONGEST_QUESTION_CHARACTERS
    }
    return list(by_evidence.values())


def _first_words(texts, words):
    """The texts as paragraphs, up to that many words."""
    paragraphs = []
    for text in texts:
        own = text.split(" ")[:words]
        paragraphs.append(" ".join(own))
        if not (words := words - len(own)):
            return "\n\n".join(paragraphs)
    raise ValueError(f"The held-out conversations are {words} words too short.")


def sized_cases(number, *, answer_words, evidence_words):
    """Several conversations' answers run together. Their evidence comes first, and other text fills it up."""
    pool, cases = _with_documents(), []
    prose = [chat.answer for chat in _held_out("chat")]
    for start in _take(range(len(pool)), number):
        in_order = pool[start:] + pool[:start]
        answer = _first_words((chat.answer for chat in in_order), answer_words)
        evidence = _first_words([chat.evidence for chat in in_order] + prose, evidence_words)
        cases.append(Case(in_order[0].question, answer, evidence))
    return cases


def write_log(path, conversations):
    path.write_text("".join(f"{json.dumps({'messages': chat.whole})}\n" for chat in conversations), "utf-8")
    return path
