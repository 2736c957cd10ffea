"""Rebuild a shipped model, measure the models, or write the papers' data sets. See docs/training.md."""

import argparse
import logging
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from tqdm.contrib.logging import logging_redirect_tqdm

from lqc_guard import Guard, HiddenStateVerifier, QueryClassifier
from lqc_guard.errors import GuardError
from lqc_guard.query.config import ClassifierConfig
from lqc_guard.runtime.model_folder import check_writable
from lqc_guard.verify.config import VerifierConfig
from recipes import classifier, papers, verifier
from recipes.answer_tables import answer_tables
from recipes.classifier_tuning import UNTRAINED
from recipes.query_tables import query_tables
from recipes.sources import Sources
from recipes.written import REPOSITORY

_FAILED = 2


def _build_classifier(args: argparse.Namespace, sources: Sources) -> None:
    check_writable(args.out, ClassifierConfig)
    start = QueryClassifier.from_pretrained(args.start).model if args.start else UNTRAINED
    model = classifier.build(sources, args.work, start)
    model.save(args.out)
    print(model.card)


def _build_verifier(args: argparse.Namespace, sources: Sources) -> None:
    check_writable(args.out, VerifierConfig)
    start = HiddenStateVerifier.from_pretrained(args.start).model if args.start else verifier.UNTRAINED
    model = verifier.build(sources, args.work, start)
    model.save(args.out)
    print(model.card)


def _print_blocks(blocks: Iterable[str]) -> None:
    for block in blocks:
        print(block, end="\n\n", flush=True)


def _print_quality(args: argparse.Namespace, sources: Sources) -> None:
    queries = QueryClassifier.from_pretrained(args.classifier)
    answers = HiddenStateVerifier.from_pretrained(args.verifier)
    if args.only != "answers":
        _print_blocks(query_tables(queries, sources))
    if args.only != "queries":
        _print_blocks(answer_tables(Guard(classifier=queries), answers, sources))


def _write_papers(args: argparse.Namespace, sources: Sources) -> None:
    papers.write_sets(sources, args.out)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m recipes", description=__doc__)
    parser.set_defaults(licensed_only=False, sample=None)
    commands = parser.add_subparsers(required=True, metavar="RECIPE")
    added = {}
    for name, run, purpose in (
        ("classifier", _build_classifier, "rebuild the query classifier"),
        ("verifier", _build_verifier, "rebuild the verifier"),
        ("quality", _print_quality, "print the tables of docs/quality.md"),
        ("papers", _write_papers, "write the papers' data sets"),
    ):
        command = commands.add_parser(name, help=purpose)
        command.set_defaults(run=run)
        added[name] = add = command.add_argument
        add("data", type=Path, metavar="DATA", help="the folder of public sets, which may be empty")
    for name in ("classifier", "verifier", "papers"):
        added[name]("out", type=Path, metavar="OUT", help="the folder to write")
        added[name]("--licensed-only", action="store_true", help="leave out the sets that state no licence")
    for name in ("classifier", "verifier"):
        added[name]("--work", type=Path, default=REPOSITORY / "build", metavar="DIR", help="where checkpoints are kept")
        added[name]("--start", type=Path, metavar="DIR", help="go on from this model, instead of from nothing")
        added["quality"](f"--{name}", type=Path, metavar="DIR", help="(default: the shipped one)")
    for name in ("classifier", "verifier", "quality"):
        added[name]("--sample", type=int, metavar="N", help="a trial, with at most N examples in each step or suite")
    added["quality"]("--only", choices=["queries", "answers"], help="print one half of the tables")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    for name in ("recipes", "lqc_guard.training"):
        logging.getLogger(name).setLevel(logging.INFO)
    try:
        with logging_redirect_tqdm():
            args.run(args, Sources(args.data, args.licensed_only, args.sample))
    except (GuardError, OSError) as error:
        print(error, file=sys.stderr)
        return _FAILED
    return 0
