"""`lqc-guard verify`: checks one answer, or a file of them, against evidence."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING

from lqc_guard.audit.files.opening import STANDARD_STREAM, read_text
from lqc_guard.cli import exit_codes, tables
from lqc_guard.cli.options import Commands, add_guard_options, guard_from, mention_sources, refuse_file_name
from lqc_guard.errors import InputError

if TYPE_CHECKING:
    from lqc_guard.results import Passage


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "verify",
        help="mark the false words of an answer, or of a file of them",
        description="Mark the words of an answer that the evidence contradicts or does not support.",
        epilog=exit_codes.HELP,
    )
    add = parser.add_argument
    add("--question", metavar="TEXT", help="what was asked")
    add("--answer", metavar="TEXT", help="the answer; - reads it from standard input")
    add("--evidence", action="append", default=[], metavar="TEXT", help="a passage; may be repeated")
    add("--evidence-file", action="append", default=[], metavar="FILE", help="a text file; may be repeated")
    add("--json", action="store_true", help="print the result as JSON")
    add_guard_options(parser, ["answers"])
    files = tables.add_file_options(parser)
    files.add_argument("--mushroom", action="store_true", help="write Mu-SHROOM's submission format")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if (args.answer is None) == (args.file is None) or (args.file and args.question):
        raise InputError("Pass either --question and --answer, or --file FILE.")
    evidence = _given_evidence(args)
    if args.file is not None:
        return _verify_file(args, evidence)
    tables.refuse_file_options(args, "mushroom")
    answer = read_text(args.answer, args.encoding).rstrip() if args.answer == STANDARD_STREAM else args.answer
    verification = guard_from(args).verify(args.question or "", answer, evidence)
    if args.json:
        print(json.dumps(verification.model_dump(mode="json")))
    else:
        from lqc_guard.cli.display import show_verification

        show_verification(answer, verification)
    if verification.status == "unverified" and not evidence:
        mention_sources(args)
    return exit_codes.for_verification(verification)


def _given_evidence(args: argparse.Namespace) -> list[Passage]:
    from lqc_guard.inputs import passages
    from lqc_guard.results import Passage

    for text in args.evidence:
        refuse_file_name(text, "--evidence-file")
    files = [Passage(text=read_text(path, args.encoding), source=path) for path in args.evidence_file]
    return passages([*args.evidence, *files])


def _verify_file(args: argparse.Namespace, evidence: list[Passage]) -> int:
    from lqc_guard.audit.files.writing import JSON_LINES
    from lqc_guard.audit.jobs import MushroomJob, VerifyJob

    if args.mushroom and args.output and args.output.suffix.lower() not in JSON_LINES:
        raise InputError(f"This format is JSON Lines; give --output a name such as {args.output.stem}.jsonl.")
    job = MushroomJob(evidence) if args.mushroom else VerifyJob(evidence)
    return tables.run_on_files(job, [args.file], args)
