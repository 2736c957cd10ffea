"""`lqc-guard eval`: the papers' experiments on your data, as one HTML report."""

from __future__ import annotations

import argparse
import random
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import lqc_guard
from lqc_guard.cli.example_files import answer_examples, prompts, query_examples
from lqc_guard.cli.exit_codes import Exit
from lqc_guard.cli.figures import print_figures
from lqc_guard.cli.options import Commands, add_guard_options, guard_from
from lqc_guard.cli.tables import add_table_options
from lqc_guard.errors import InputError, needs_extra

if TYPE_CHECKING:
    from lqc_guard.evaluation.report import Report

Example = TypeVar("Example")
_SMOL = "HuggingFaceTB/SmolLM2-"
_BACKBONES = [f"{_SMOL}135M", f"{_SMOL}135M-Instruct", f"{_SMOL}360M"]


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser("eval", help="measure the guard on labelled data", description=__doc__)
    tasks = parser.add_subparsers(title="experiments", metavar="EXPERIMENT", required=True)
    queries = tasks.add_parser("queries", help="the classifier; rows have text and label")
    spans = tasks.add_parser("spans", help="the verifier; rows have question, answer, evidence and spans")
    pipeline = tasks.add_parser("pipeline", help="INSTANT, REFLECT and LQC; rows have text and label")
    for task, experiment in ((queries, _queries), (spans, _spans), (pipeline, _pipeline)):
        task.add_argument("file", type=Path, metavar="FILE", help="CSV or JSON Lines")
        task.add_argument(
            "--report", type=Path, default=Path("report.html"), metavar="HTML", help="(default: %(default)s)"
        )
        task.add_argument("--sample", type=int, metavar="N", help="use N rows of each file, drawn at random")
        add_guard_options(task, ["answers" if task is spans else "queries"])
        add_table_options(task)
        task.set_defaults(run=run, experiment=experiment)
    for task in (queries, spans):
        task.add_argument("--sweep", type=Path, metavar="TRAIN", help="also run the ablations, training on this file")
    queries.add_argument(
        "--backbones", nargs="+", default=_BACKBONES, metavar="NAME", help="to sweep (default: SmolLM2)"
    )
    queries.add_argument("--template", default="User: {query}\nAssistant:", help="text around {query}, in the sweep")
    queries.add_argument("--ordinary", type=Path, metavar="LOG", help="ordinary prompts, for the sweep's false alarms")
    spans.add_argument("--backbone", default=_BACKBONES[0], metavar="NAME", help="to sweep (default: %(default)s)")
    pipeline.add_argument("--model", metavar="PROVIDER:NAME", help="the answer model (default: the local one)")
    pipeline.add_argument("--grader", metavar="PROVIDER:NAME", help="the judge of responses (default: --model)")


def _sampled(examples: list[Example], args: argparse.Namespace) -> list[Example]:
    if args.sample is not None and args.sample < 1:
        raise InputError(f"--sample is {args.sample}; pass 1 or more.")
    if args.sample is None or args.sample >= len(examples):
        return examples
    return random.Random(0).sample(examples, args.sample)


def _queries(report: Report, args: argparse.Namespace) -> None:
    from lqc_guard.evaluation.queries import evaluate_queries
    from lqc_guard.query.classifier import DEFAULT_SENSITIVITY

    examples = _sampled(query_examples(args.file, args), args)
    sensitivity = DEFAULT_SENSITIVITY if args.sensitivity is None else args.sensitivity
    evaluate_queries(report, lqc_guard.QueryClassifier.from_pretrained(args.classifier), examples, sensitivity)
    if args.sweep:
        from lqc_guard.evaluation.query_sweeps import sweep_queries

        train = _sampled(query_examples(args.sweep, args), args)
        ordinary = _sampled(prompts(args.ordinary, args), args) if args.ordinary else []
        sweep_queries(report, args.backbones, args.template, train, examples, ordinary)


def _spans(report: Report, args: argparse.Namespace) -> None:
    from lqc_guard.evaluation.spans import evaluate_spans

    examples = _sampled(answer_examples(args.file, args), args)
    evaluate_spans(report, guard_from(args), examples)
    if args.sweep:
        from lqc_guard.evaluation.span_sweeps import sweep_spans

        sweep_spans(report, args.backbone, _sampled(answer_examples(args.sweep, args), args), examples)


def _pipeline(report: Report, args: argparse.Namespace) -> None:
    from lqc_guard.adapters.chat_models import load_chat_model
    from lqc_guard.evaluation.pipeline import evaluate_pipeline

    examples = _sampled(query_examples(args.file, args), args)
    model = load_chat_model(args.model)
    grader = load_chat_model(args.grader) if args.grader else model
    evaluate_pipeline(report, guard_from(args), model, grader, examples)


def run(args: argparse.Namespace) -> int:
    if args.report.suffix.lower() not in (".html", ".htm") or not args.report.parent.is_dir():
        raise InputError(f"--report {args.report} cannot be used; name an .html file in a folder that exists.")
    with needs_extra("eval"):
        from lqc_guard.evaluation.report import Report

        report = Report(f"lqc-guard on {args.file.name}")
        args.experiment(report, args)
    args.report.write_text(report.html(), "utf-8", errors="replace")
    for title, rows in report.figures.items():
        print_figures(title, rows)
    print(f"Wrote {args.report}")
    return Exit.OK
