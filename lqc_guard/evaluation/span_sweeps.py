"""The Mu-SHROOM paper's ablations of an evidence-free tagger: layers, depth, the language vector, one language."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lqc_guard.evaluation.report import Report
from lqc_guard.results import Verification
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.training.backbones import pinned, spread_layers
from lqc_guard.training.examples import AnswerExample
from lqc_guard.training.metrics import Figures, span_figures
from lqc_guard.training.spans import SpanTraining, fit_span_head, verdicts
from lqc_guard.training.states import ReadAnswer, read_answers
from lqc_guard.verify.reader import VerifierConfig
from lqc_guard.verify.span_head import Reading


def _with_layers(answer: ReadAnswer, kept: Sequence[int], count: int) -> ReadAnswer:
    def cut(reading: Reading) -> Reading:
        layers = np.split(reading.states, count, axis=1)
        return Reading(np.hstack([layers[index] for index in kept]), reading.features)

    return ReadAnswer(answer.sentences, [cut(reading) for reading in answer.readings])


def sweep_spans(report: Report, name: str, train: Sequence[AnswerExample], test: Sequence[AnswerExample]) -> None:
    train, test = ([replace(example, evidence=[]) for example in examples] for examples in (train, test))
    layers = spread_layers(name, 5)[1:]
    spec = pinned(BackboneSpec(name=name, layers=layers))
    backbone = Backbone(spec, {})
    languages = tuple(sorted({example.lang for example in train}))

    def run(
        kept: Sequence[int],
        depth: int = 1,
        vector: tuple[str, ...] = (),
        sets: tuple[Sequence[AnswerExample], Sequence[AnswerExample]] = (train, test),
    ) -> list[Verification]:
        config = VerifierConfig(backbone=spec, languages=vector)
        seen, unseen = (
            [_with_layers(answer, kept, len(layers)) for answer in read_answers(backbone, config, examples)]
            for examples in sets
        )
        tensors = fit_span_head("blind", sets[0], seen, SpanTraining(depth=depth, batch=8))
        return verdicts(tensors, config.threshold, sets[1], unseen)

    def figures(results: Sequence[Verification], examples: Sequence[AnswerExample] = test) -> Figures:
        found = span_figures(examples, results)
        return {name: found[name] for name in ("IoU", "Cor")}

    middle = [(len(layers) - 1) // 2]
    usual = run(middle)
    by_layer = {f"layer {n}": figures(usual if [i] == middle else run([i])) for i, n in enumerate(layers)}
    report.figure_table("Sweep: layers", by_layer | {"all of these": figures(run(range(len(layers))))})
    with report.plot("layer", "IoU") as axes:
        axes.plot(layers, [row["IoU"] for row in by_layer.values()], marker="o")
    report.figure_table("Sweep: MLP depth", {"1": figures(usual), **{str(n): figures(run(middle, n)) for n in (2, 3)}})
    report.figure_table("Sweep: language vector", {"off": figures(usual), "on": figures(run(middle, 1, languages))})
    table = {}
    for lang in sorted(set(languages) & {example.lang for example in test}):
        own = [e for e in train if e.lang == lang], [e for e in test if e.lang == lang]
        together = [result for example, result in zip(test, usual) if example.lang == lang]
        table[lang] = {
            "IoU, trained on it alone": figures(run(middle, sets=own), own[1])["IoU"],
            "IoU, trained on all": figures(together, own[1])["IoU"],
        }
    report.figure_table("Sweep: one language against all", table)
