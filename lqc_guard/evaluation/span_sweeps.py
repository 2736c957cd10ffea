"""The Mu-SHROOM paper's ablations of an evidence-free tagger: layers, depth, the language vector, one language."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lqc_guard.evaluation.report import Report
from lqc_guard.results import Verification
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.training.backbones import pinned, spread_layers
from lqc_guard.training.examples import AnswerExample
from lqc_guard.training.lessons import Lesson, lessons, lessons_of
from lqc_guard.training.metrics import Figures, span_figures
from lqc_guard.training.spans import SpanTraining, fit_span_head
from lqc_guard.training.states import lesson_readings
from lqc_guard.verify.claims import read_claims
from lqc_guard.verify.config import VerifierConfig
from lqc_guard.verify.context import Context
from lqc_guard.verify.reader import Judged
from lqc_guard.verify.span_head import Reading, SpanHead
from lqc_guard.verify.verdict import conclude

_SWEPT_LAYERS = 4
_DEPTHS = (1, 2, 3)
_BATCH = 16


@dataclass(frozen=True)
class _Tagger:
    """One setting of the experiment."""

    backbone: Backbone
    config: VerifierConfig
    layers: Sequence[int]
    """Those of the backbone's layers that it reads."""
    depth: int = 1

    def _readings(self, found: Sequence[Lesson]) -> list[Reading]:
        """The states of all layers are cached once, and each setting takes those that it reads."""
        served, readings = self.config.backbone.layers, []
        for states, features in lesson_readings(self.backbone, found):
            by_layer = dict(zip(served, np.split(states, len(served), axis=1)))
            readings.append(Reading(np.hstack([by_layer[layer] for layer in self.layers]), features))
        return readings

    def _verdict(self, head: SpanHead, example: AnswerExample) -> Verification:
        config, context, claims = self.config, Context(example.question, []), read_claims(example.answer)
        judged = []
        for case in context.cases(claims.claims, config.evidence_bytes):
            pieces = list(lessons_of(self.backbone.tokenizer, config, example, context, case))
            ranges = [at for piece in pieces for at in piece.encoded.ranges]
            judged.append(Judged(context, case, head(self._readings(pieces)), ranges, config.threshold, config))
        return conclude(example.answer, claims, context, judged)

    def verdicts(self, train: Sequence[AnswerExample], test: Sequence[AnswerExample]) -> list[Verification]:
        seen = lessons(self.backbone.tokenizer, self.config, train)
        tensors = fit_span_head("blind", seen, self._readings(seen), SpanTraining(depth=self.depth, batch=_BATCH))
        head = SpanHead(tensors, "blind")
        return [self._verdict(head, example) for example in test]


def _figures(examples: Sequence[AnswerExample], results: Sequence[Verification]) -> Figures:
    found = span_figures(examples, results)
    return {name: found[name] for name in ("IoU", "Cor")}


def _one_language_against_all(
    tagger: _Tagger, train: Sequence[AnswerExample], test: Sequence[AnswerExample], by_all: Sequence[Verification]
) -> dict[str, Figures]:
    table = {}
    for lang in sorted({example.lang for example in train} & {example.lang for example in test}):
        own_train, own_test = ([example for example in examples if example.lang == lang] for examples in (train, test))
        together = [result for example, result in zip(test, by_all) if example.lang == lang]
        table[lang] = {
            "IoU, trained on it alone": _figures(own_test, tagger.verdicts(own_train, own_test))["IoU"],
            "IoU, trained on all": _figures(own_test, together)["IoU"],
        }
    return table


def sweep_spans(report: Report, name: str, train: Sequence[AnswerExample], test: Sequence[AnswerExample]) -> None:
    train, test = ([replace(example, evidence=[]) for example in examples] for examples in (train, test))
    _embeddings, *layers = spread_layers(name, _SWEPT_LAYERS + 1)
    spec = pinned(BackboneSpec(name=name, layers=tuple(layers)))
    middle = layers[(len(layers) - 1) // 2]
    tagger = _Tagger(Backbone(spec, {}), VerifierConfig(backbone=spec), [middle])
    usual_verdicts = tagger.verdicts(train, test)
    usual = _figures(test, usual_verdicts)

    def figures(changed: _Tagger) -> Figures:
        return usual if changed == tagger else _figures(test, changed.verdicts(train, test))

    by_layer = {f"layer {layer}": figures(replace(tagger, layers=[layer])) for layer in layers}
    report.figure_table("Sweep: layers", by_layer | {"all of these": figures(replace(tagger, layers=layers))})
    with report.plot("layer", "IoU") as axes:
        axes.plot(layers, [row["IoU"] for row in by_layer.values()], marker="o")
    report.figure_table("Sweep: MLP depth", {str(depth): figures(replace(tagger, depth=depth)) for depth in _DEPTHS})
    languages = tuple(sorted({example.lang for example in train}))
    with_vector = replace(tagger, config=VerifierConfig(backbone=spec, languages=languages))
    report.figure_table("Sweep: language vector", {"off": usual, "on": figures(with_vector)})
    by_language = _one_language_against_all(tagger, train, test, usual_verdicts)
    report.figure_table("Sweep: one language against all", by_language)
