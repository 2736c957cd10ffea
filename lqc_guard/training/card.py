"""The card that goes into each model's folder."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version

from lqc_guard.runtime.model_folder import ModelConfig
from lqc_guard.training.metrics import figure_text


def model_card(
    config: ModelConfig, *, data: Sequence[str], settings: object, figures: Mapping[str, float], measured_on: str
) -> str:
    backbone = config.backbone
    revision = f" at revision `{backbone.revision}`" if backbone.revision else ""
    lines = [
        f"# An lqc-guard {config.model_type}",
        "",
        f"It reads layers {list(backbone.layers)} of `{backbone.name}`{revision}, in {backbone.precision}.",
        "The backbone is not in this folder, and has a licence of its own.",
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
    return "\n".join(lines) + "\n"
