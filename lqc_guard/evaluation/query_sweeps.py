"""The LQC paper's ablations: a binary head on frozen states, by layer, alpha, loss and backbone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lqc_guard.evaluation.report import Report
from lqc_guard.query.encoder import hybrid
from lqc_guard.runtime.arrays import Floats, Mlp
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.training.backbones import pinned, spread_layers
from lqc_guard.training.examples import QueryExample
from lqc_guard.training.metrics import Figures, flag_figures
from lqc_guard.training.queries import QueryTraining, fit_head
from lqc_guard.training.states import query_states

_ALPHAS = (0.0, 0.25, 0.5, 0.75, 1.0)
_MIDDLE_ALPHA = 0.5
_SWEPT_LAYERS = 7


class _Probe:
    """One backbone's states for the training, test and ordinary queries, at several layers."""

    def __init__(self, spec: BackboneSpec, template: str, sets: Sequence[Sequence[QueryExample]]) -> None:
        backbone = Backbone(pinned(spec), {})
        self.layers, self._sets = spec.layers, sets
        texts = [example.text for examples in sets for example in examples]
        self._parts = np.split(query_states(backbone, template, texts), len(spec.layers), axis=2)

    def vectors(self, layer: int, alpha: float) -> list[Floats]:
        pooled = hybrid(self._parts[self.layers.index(layer)], alpha)
        return np.split(pooled, np.cumsum([len(examples) for examples in self._sets])[:-1])

    def figures(self, layer: int, alpha: float, settings: QueryTraining) -> Figures:
        train, test, ordinary = self.vectors(layer, alpha)
        binary = [replace(example, labels={"flawed": float(example.flawed)}) for example in self._sets[0]]
        head = Mlp(fit_head("head", train, binary, ["flawed"], settings), "head")
        figures = flag_figures([example.flawed for example in self._sets[1]], head(test)[:, 0] > 0)
        return figures | ({"ordinary flagged": float((head(ordinary) > 0).mean())} if len(ordinary) else {})


def _curve(report: Report, name: str, rows: Mapping[float, Figures]) -> None:
    report.figure_table(f"Sweep: {name}", {f"{name} {value}": figures for value, figures in rows.items()})
    with report.plot(name, "score") as axes:
        for figure in ("accuracy", "F1"):
            axes.plot(list(rows), [figures[figure] for figures in rows.values()], marker="o", label=figure)


def _principal_components(report: Report, name: str, vectors: Floats, flawed: Sequence[bool]) -> None:
    centred = (vectors - vectors.mean(axis=0)) / (vectors.std(axis=0) + 1e-6)
    points = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    with report.plot("first principal component", "second principal component") as axes:
        axes.set_title(name, parse_math=False)
        for label, rows in (("flawed", np.array(flawed)), ("clear", ~np.array(flawed))):
            axes.scatter(points[rows, 0], points[rows, -1], s=7, alpha=0.5, label=label)


def sweep_queries(
    report: Report,
    backbones: Sequence[str],
    template: str,
    train: Sequence[QueryExample],
    test: Sequence[QueryExample],
    ordinary: Sequence[QueryExample] = (),
) -> None:
    """The first backbone gets every sweep. All are then compared at their middle layer."""
    settings = QueryTraining()
    compared: dict[str, Figures] = {}
    pictures = []
    for name in backbones:
        layers = spread_layers(name, _SWEPT_LAYERS)
        middle = layers[len(layers) // 2]
        is_first = not compared
        spec = BackboneSpec(name=name, layers=layers if is_first else (middle,))
        probe = _Probe(spec, template, (train, test, ordinary))
        compared[f"{name}, layer {middle}"] = usual = probe.figures(middle, _MIDDLE_ALPHA, settings)
        pictures.append((name, probe.vectors(middle, _MIDDLE_ALPHA)[1]))
        if is_first:
            _curve(report, "layer", {layer: probe.figures(layer, _MIDDLE_ALPHA, settings) for layer in layers})
            _curve(report, "alpha", {alpha: probe.figures(middle, alpha, settings) for alpha in _ALPHAS})
            plain = probe.figures(middle, _MIDDLE_ALPHA, replace(settings, contrastive=0))
            report.figure_table("Sweep: contrastive loss", {"on": usual, "off": plain})
    report.figure_table("Sweep: backbone", compared)
    for name, vectors in pictures:
        _principal_components(report, name, vectors, [example.flawed for example in test])
