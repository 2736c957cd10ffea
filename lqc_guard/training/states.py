"""Hidden states as they are served, computed once and kept on disk, so that an interrupted run resumes."""

import hashlib
import io
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np
from tqdm import tqdm

from lqc_guard.query.classifier import QueryClassifier
from lqc_guard.query.encoder import pooling_parts, tokens_alone
from lqc_guard.query.reading import Query, focused, last_question
from lqc_guard.query.second_look import CUE_HEAD
from lqc_guard.runtime.arrays import Floats
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.cache import cache_folder
from lqc_guard.runtime.threads import parallel_map
from lqc_guard.training.lessons import Lesson
from lqc_guard.verify.encoding import claim_states
from lqc_guard.verify.span_head import Reading

_CHUNK = 128
"""So many states are stored at once, and an interruption loses no more."""
_LARGEST_HALF = 6e4
_SECONDS_FOR_LOCK = 60


def cached_states(backbone: Backbone, keys: Sequence[str], compute: Callable[[int], Floats]) -> list[Floats]:
    """`compute(index)` for each key that this backbone has not met. Values are kept in half precision."""
    path = cache_folder() / "states" / f"{backbone.folder.name}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    digests = [hashlib.sha256(key.encode()).digest() for key in keys]

    def encoded(index: int) -> tuple[bytes, bytes]:
        buffer = io.BytesIO()
        np.save(buffer, compute(index).clip(-_LARGEST_HALF, _LARGEST_HALF).astype(np.float16))
        return digests[index], buffer.getvalue()

    with closing(sqlite3.connect(path, timeout=_SECONDS_FOR_LOCK)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS states (key BLOB PRIMARY KEY, value BLOB)")
        known = {key for key in digests if store.execute("SELECT 1 FROM states WHERE key = ?", (key,)).fetchone()}
        missing = list({digest: index for index, digest in enumerate(digests) if digest not in known}.values())
        with tqdm(total=len(missing), desc="Reading hidden states", disable=None, leave=False) as bar:
            for start in range(0, len(missing), _CHUNK):
                rows = parallel_map(encoded, missing[start : start + _CHUNK])
                with store:
                    store.executemany("INSERT OR IGNORE INTO states VALUES (?, ?)", rows)
                bar.update(len(rows))
        values = (store.execute("SELECT value FROM states WHERE key = ?", (digest,)).fetchone() for digest in digests)
        return [np.load(io.BytesIO(value)) for (value,) in values]


def query_states(backbone: Backbone, template: str, prompts: Sequence[str]) -> Floats:
    """The pooling parts of each prompt's last question, from which any alpha's vector follows."""
    tokens = [tokens_alone(backbone.tokenizer, template, text[slice(*last_question(text))]) for text in prompts]
    parts = cached_states(backbone, [f"query {own}" for own in tokens], lambda at: pooling_parts(backbone, tokens[at]))
    return np.stack(parts).astype(np.float32)


def _reading_digest(classifier: QueryClassifier) -> str:
    """Of all that its heads' inputs depend on. Thresholds, gates and the heads that judge are left out."""
    model = classifier.model
    settings = model.config.model_dump_json(exclude={"thresholds": True, "second": {"gates"}})
    digest = hashlib.sha256(f"{classifier.backbone.folder.name} {settings}".encode())
    for name in sorted(model.tensors):
        if name.startswith(("request.", CUE_HEAD)):
            digest.update(model.tensors[name].tobytes())
    return digest.hexdigest()


def head_inputs(classifier: QueryClassifier, queries: Sequence[Query]) -> Floats:
    """What the classifier's last look gives its head for each query. It begins with the first look's vector."""
    second = classifier.second

    def read(at: int) -> Floats:
        request, vector = classifier.request(queries[at].text)
        return second.read(focused(queries[at], request), vector)[0] if second else vector

    digest = _reading_digest(classifier)
    keys = [f"head {digest} {query} {[tool.required for tool in query.tools]}" for query in queries]
    return np.stack(cached_states(second.backbone if second else classifier.backbone, keys, read)).astype(np.float32)


def lesson_readings(backbone: Backbone, lessons: Sequence[Lesson]) -> list[Reading]:
    """What the span head is given for each lesson."""
    encoded = [lesson.encoded for lesson in lessons]
    keys = [f"claim {e.ids} {e.rows[0]} {e.question_rows} {e.features.tobytes().hex()}" for e in encoded]
    states = cached_states(backbone, keys, lambda row: claim_states(backbone, encoded[row]))
    return [Reading(own, one.features) for own, one in zip(states, encoded)]
