"""Reads the model-written scenes: an application, a conversation in it, and messages that might come next.

`⟦a|b⟧` makes two versions of a conversation, and each message then has a need, or "ok", for both.
"""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple

from lqc_guard.conversation import Tool
from lqc_guard.query.reading import Utterance
from lqc_guard.text import sentences
from lqc_guard.training.examples import QueryExample
from recipes.query_labels import CLEAR_BUT_FOR_TIME, lacking
from recipes.written import Row, rows_by_file, split_of

_SLOT = re.compile(r"⟦([^|⟦⟧]*)\|([^⟦⟧]*)⟧")
_LONGEST_SENTENCE = 400


class Version(NamedTuple):
    """What differs between the two versions of a scene, with a need that only the second has."""

    settling: str
    idle: str
    need: str
    is_note: bool


def _side(text: str, side: int) -> str:
    return _SLOT.sub(lambda slot: slot[side + 1], text)


def _apps(split: str) -> Iterator[Row]:
    for writer, apps in rows_by_file("scenes").items():
        yield from (app | {"writer": writer} for app in apps if split_of(app["domain"]) == split)


def _history(app: Row, scene: Row, side: int, note_at: int) -> list[Utterance]:
    system = app["system"]
    if note := _side(scene.get("note", ""), side):
        system = f"{system[:note_at]} {note}{system[note_at:]}".strip()
    turns = [("system", system), *((role, _side(text, side)) for role, text in scene["history"])]
    return [Utterance(role, text) for role, text in turns if text.strip()]


def scene_examples(split: str) -> Iterator[QueryExample]:
    rng = random.Random(split)
    for number, app in enumerate(_apps(split)):
        tools = [Tool(tool["name"], tool["description"], definition=tool) for tool in app["tools"]]
        sentence_ends = [end for _, end in sentences(app["system"], _LONGEST_SENTENCE)] or [0]
        for order, scene in enumerate(app["scenes"]):
            note_at = rng.choice(sentence_ends)
            for message in scene["messages"]:
                family = f"pair {message['pair']}" if "pair" in message else f"scene {number} {order}"
                for side, label in enumerate(message["needs"]):
                    need = label.partition("=")[0]
                    labels = CLEAR_BUT_FOR_TIME if need == "ok" else lacking(need)
                    history = _history(app, scene, side, note_at)
                    source = f"{app['writer']}/{app['lang']}"
                    yield QueryExample(message["text"], labels, source, history=history, tools=tools, family=family)


def _versions(scene: Row) -> Iterator[Version]:
    """Nothing, unless the scene has a message that one of its versions settles and the other does not."""
    labelled = (message["needs"] for message in scene["messages"])
    needs = next((pair for pair in labelled if len(pair) == 2 and pair.count("ok") == 1), None)
    if not needs:
        return
    settled = needs.index("ok")
    unsettled = 1 - settled
    said = [(text, False) for role, text in scene["history"] if role == "user"]
    for text, is_note in [(scene.get("note", ""), True), *said]:
        if _SLOT.search(text):
            yield Version(_side(text, settled), _side(text, unsettled), needs[unsettled], is_note)


def settling_versions() -> Iterator[Version]:
    for app in _apps("train"):
        for scene in app["scenes"]:
            yield from _versions(scene)


def system_sentences() -> list[str]:
    prompts = {app["system"] for app in _apps("train")}
    return sorted({text[start:end] for text in prompts for start, end in sentences(text, _LONGEST_SENTENCE)})
