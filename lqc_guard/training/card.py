"""The card that goes into each model's folder."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version

from lqc_guard.runtime.model_folder import ModelConfig
from lqc_guard.runtime.spec import BackboneSpec
from lqc_guard.training.metrics import figure_text


def _layers(backbone: BackboneSpec) -> str:
    revision = f" at revision `{backbone.revision}`" if backbone.revision else ""
    return f"layers {list(backbone.layers)} of `{backbone.name}`{revision}, in {backbone.precision}"


def _backbones(config: ModelConfig) -> list[str]:
    lines = [f"It reads {_layers(config.backbone)}."]
    if english := getattr(config, "english", None):
        lines.append(f"For English it reads {_layers(english.backbone)}.")
    if second := getattr(config, "second", None):
        lines.append(f"Its second look reads {_layers(second.backbone)}.")
    return lines


def model_card(
    config: ModelConfig,
    *,
    data: Sequence[str],
    settings: object,
    figures: Mapping[str, float],
    measured_on: str,
    start_card: str = "",
) -> str:
    """`start_card` is that of the model which training started from, whose data this one has learnt from too."""
    if start_card:
        data = [*data, "those of the starting model, below"]
    lines = [
        f"# An lqc-guard {config.model_type}",
        "",
        *_backbones(config),
        "A backbone is not in this folder, and has a licence of its own.",
        "",
        "## Training",
        "",
        f"`{settings}`",
        "",
        ", ".join(f"{name} {version(name)}" for name in ("lqc-guard", "torch", "onnxruntime")),
        "",
        "## Data",
        "",
        *(f"- {source}" for source in data),
        "",
        "## Figures",
        "",
        f"Measured on {measured_on}.",
        "",
        "| Figure | Value |",
        "|---|---|",
        *(f"| {name} | {figure_text(value)} |" for name, value in figures.items()),
    ]
    if start_card:
        lines += ["", "---", "", "The starting model:", "", start_card.rstrip()]
    return "\n".join(lines) + "\n"
