"""What each of the classifier's two looks is tuned on."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace

from lqc_guard.training.examples import QueryExample
from recipes.conversations import (
    Contexts,
    as_request,
    long_prompts,
    replies_and_asides,
    without_context,
    written_scenes,
)
from recipes.query_labels import CLEAR_BUT_FOR_TIME, public_examples, written_examples
from recipes.query_variants import derived, retyped
from recipes.sampling import share_of, some
from recipes.sources import Sources

_HARD_BARE_ROWS, _ANY_BARE_ROWS = 5600, 2800
"""How many queries without context the second look learns from. Each costs a fifth as much as one with it."""
_HARD_SOURCES = ("situatedqa", "clamber", "falseqa")
"""Their clear queries are much like their flawed ones."""
_STRIPPED_ROWS, _EVERYDAY_ROWS = 1300, 1700
_FOREIGN_SHARE = 0.3
"""Of the scenes in other languages, which an English backbone reads slowly and learns little from."""
_PLAIN_SHARE = 0.5
"""Of the messages that no context makes flawed. Most of those never get a second look."""
_LONG_SHARE, _FOLLOW_UP_SHARE = 0.5, 0.6
_EVERYDAY_SOURCES = ("clinc150", "ms_chitchat", "dolly", "oasst", "written")


def _usable(examples: Iterable[QueryExample], sources: Sources) -> list[QueryExample]:
    return [example for example in examples if not sources.held_out(example.text)]


def _bare(sources: Sources, rng: random.Random) -> list[QueryExample]:
    return _usable([*public_examples(sources, rng), *written_examples()], sources)


def _short(scenes: Sequence[QueryExample], bare: Sequence[QueryExample], rng: random.Random) -> list[QueryExample]:
    """Requests that arrive with no context."""
    # Taking its context away mends no request, though one that had options to choose from now lacks a referent.
    flawed = [example for example in without_context(scenes) if example.flawed and not example.labels["choice"]]
    plain = [example for example in bare if example.source in _EVERYDAY_SOURCES and not example.flawed]
    everyday = [replace(example, labels=CLEAR_BUT_FOR_TIME) for example in some(plain, _EVERYDAY_ROWS, rng)]
    return some(flawed, _STRIPPED_ROWS, rng) + everyday


def _telling_scenes(scenes: Sequence[QueryExample], rng: random.Random) -> list[QueryExample]:
    """Every English message that is flawed in some context, and a sample of the rest."""
    foreign = sorted({example.family for example in scenes if not example.source.endswith("/en")})
    left_out = {family for family in foreign if rng.random() > _FOREIGN_SHARE}
    kept = [example for example in scenes if example.family not in left_out]
    flawed_texts = {example.text for example in kept if example.flawed}
    plain = [example for example in kept if example.text not in flawed_texts]
    return [example for example in kept if example.text in flawed_texts] + share_of(plain, _PLAIN_SHARE, rng)


def first_look_examples(sources: Sources, seed: int) -> list[QueryExample]:
    rng = random.Random(seed)
    bare = _bare(sources, rng)
    more = [*derived(bare, rng), *without_context(list(written_scenes(rng))), *replies_and_asides(sources, rng)]
    return [retyped(example, rng) for example in (*map(as_request, bare), *_usable(more, sources))]


def second_look_examples(sources: Sources, seed: int) -> list[QueryExample]:
    rng = random.Random(seed)
    bare = _bare(sources, rng)
    # Plainly clear prompts seldom get a second look.
    hard = [e for e in bare if e.flawed or e.family or e.source.startswith(_HARD_SOURCES)]
    chosen = some(hard, _HARD_BARE_ROWS, rng) + some([*bare, *derived(bare, rng)], _ANY_BARE_ROWS, rng)
    scenes, contexts = list(written_scenes(rng)), Contexts(sources, bare, rng)
    chosen += _short(scenes, bare, rng) + _telling_scenes(scenes, rng)
    chosen += share_of(list(long_prompts(sources, rng)), _LONG_SHARE, rng)
    chosen += [*share_of(list(contexts.following()), _FOLLOW_UP_SHARE, rng), *contexts]
    return [retyped(example, rng) for example in _usable(chosen, sources)]
