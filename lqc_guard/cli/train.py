"""`lqc-guard train`: adapt a model to your examples or, with --backbone, train a new one."""

from __future__ import annotations

import argparse
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lqc_guard
from lqc_guard.cli.example_files import answer_examples, query_examples
from lqc_guard.cli.exit_codes import Exit
from lqc_guard.cli.figures import print_figures
from lqc_guard.cli.options import Commands, add_model_option
from lqc_guard.cli.tables import add_table_options
from lqc_guard.errors import InputError, needs_extra

if TYPE_CHECKING:
    from lqc_guard.runtime.spec import BackboneSpec
    from lqc_guard.training.custom import Trained

_NEW_MODEL_OPTIONS = (
    "layers",
    "alpha",
    "template",
    "contrastive",
    "temperature",
    "tune_epochs",
    "depth",
    "language_vector",
)


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser("train", help="train or adapt a model on your examples", description=__doc__)
    tasks = parser.add_subparsers(title="models", metavar="MODEL", required=True)
    query = tasks.add_parser("query", help="the classifier; rows have text and label")
    spans = tasks.add_parser("spans", help="the verifier; rows have question, answer, evidence and spans")
    new = {}
    for task, stage, runner in ((query, "classifier", _train_query), (spans, "verifier", _train_spans)):
        task.add_argument("file", type=Path, metavar="FILE", help="CSV or JSON Lines")
        task.add_argument(
            "--out", type=Path, default=Path(f"trained-{stage}"), metavar="DIR", help="(default: %(default)s)"
        )
        task.add_argument(
            "--held-out", type=Path, metavar="FILE", help="examples to report on (default: a fifth of FILE)"
        )
        task.add_argument("--epochs", type=int, metavar="N")
        task.add_argument("--seed", type=int, default=0, metavar="N")
        start = task.add_mutually_exclusive_group()
        add_model_option(start, "classifier" if task is query else "verifier")
        start.add_argument("--backbone", metavar="NAME", help="train a new model on this hub model or folder")
        new[stage] = task.add_argument_group("with --backbone")
        new[stage].add_argument("--layers", type=int, nargs="+", metavar="N", help="(default: the middle one)")
        add_table_options(task)
        task.set_defaults(run=run, train=runner, stage=stage)
    add = new["classifier"].add_argument
    add("--alpha", type=float, help="the last token's share of the pooled vector (default: 0.25)")
    add("--template", help="text around {query}")
    add("--contrastive", type=float, metavar="WEIGHT", help="0 switches the contrastive loss off (default: 1)")
    add("--temperature", type=float, help="of the contrastive loss (default: 0.1)")
    add("--tune-epochs", type=int, metavar="N", help="first tune the backbone with low-rank updates")
    new["verifier"].add_argument("--depth", type=int, metavar="N", help="hidden layers of the tagger (default: 1)")
    new["verifier"].add_argument("--language-vector", action="store_true", default=None, help="from the lang column")


def _given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def _spec(args: argparse.Namespace) -> BackboneSpec:
    from lqc_guard.runtime.spec import BackboneSpec
    from lqc_guard.training.backbones import middle_layer

    return BackboneSpec(name=args.backbone, layers=args.layers or (middle_layer(args.backbone),))


def _train_query(args: argparse.Namespace) -> Trained[Any]:
    from lqc_guard.query.config import ClassifierConfig
    from lqc_guard.training.custom import hold_out, train_classifier
    from lqc_guard.training.queries import QueryTraining

    if args.tune_epochs is not None and args.tune_epochs < 0:
        raise InputError(f"--tune-epochs is {args.tune_epochs}; pass 0 or more.")
    settings = QueryTraining(**_given(args, *(field.name for field in fields(QueryTraining))))
    examples = query_examples(args.file, args)
    sets = (examples, query_examples(args.held_out, args)) if args.held_out else hold_out(examples, args.seed)
    if not args.backbone:
        return train_classifier(*sets, lqc_guard.QueryClassifier.from_pretrained(args.classifier), settings)
    config = ClassifierConfig(backbone=_spec(args), **_given(args, "alpha", "template"))
    return train_classifier(*sets, config, settings, args.tune_epochs or 0)


def _train_spans(args: argparse.Namespace) -> Trained[Any]:
    from lqc_guard.training.custom import hold_out, train_verifier
    from lqc_guard.training.spans import SpanTraining
    from lqc_guard.verify.config import VerifierConfig

    settings = SpanTraining(**_given(args, *(field.name for field in fields(SpanTraining))))
    examples = answer_examples(args.file, args)
    sets = (examples, answer_examples(args.held_out, args)) if args.held_out else hold_out(examples, args.seed)
    if not args.backbone:
        return train_verifier(*sets, lqc_guard.HiddenStateVerifier.from_pretrained(args.verifier), settings)
    languages = sorted({example.lang for example in examples} - {""}) if args.language_vector else []
    return train_verifier(*sets, VerifierConfig(backbone=_spec(args), languages=tuple(languages)), settings)


def run(args: argparse.Namespace) -> int:
    from pydantic import ValidationError

    from lqc_guard.query.config import ClassifierConfig
    from lqc_guard.runtime.model_folder import check_writable
    from lqc_guard.verify.config import VerifierConfig

    if not args.backbone and (unused := _given(args, *_NEW_MODEL_OPTIONS)):
        raise InputError(f"--{min(unused).replace('_', '-')} applies to a new model only; add --backbone NAME.")
    check_writable(args.out, ClassifierConfig if args.stage == "classifier" else VerifierConfig)
    try:
        with needs_extra("train"):
            trained = args.train(args)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{first['loc'][0]} cannot be {first['input']!r}: {first['msg']}.") from error
    trained.model.save(args.out)
    before = {"before": trained.before} if trained.before else {}
    print_figures("Held-out examples", before | {"after": trained.after})
    print(f"Use it with --{args.stage} {args.out}")
    return Exit.OK
