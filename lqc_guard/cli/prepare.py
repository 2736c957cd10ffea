"""`lqc-guard prepare`: fills a folder with everything that the guard needs offline."""

import argparse
import os
import shlex
from pathlib import Path

from lqc_guard.cli.exit_codes import Exit
from lqc_guard.cli.options import Commands, add_model_option
from lqc_guard.cli.terminal import tell


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "prepare",
        help="fill a folder for offline use",
        description="Download and convert the guard's backbones into a folder, to be used as LQC_GUARD_CACHE.",
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="made if it does not exist")
    add_model_option(parser, "classifier")
    add_model_option(parser, "verifier")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from lqc_guard.query.classifier import QueryClassifier
    from lqc_guard.verify.hidden_state import HiddenStateVerifier

    folder = args.folder.expanduser().resolve()
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["LQC_GUARD_CACHE"] = str(folder)
    # Loading a model converts its backbone into the cache, and proves that the result runs.
    tell("Preparing the classifier.")
    QueryClassifier.from_pretrained(args.classifier).load()
    tell("Preparing the verifier.")
    HiddenStateVerifier.from_pretrained(args.verifier).load()
    tell("Ready. Where there is no network, point the guard at this folder or at a copy of it:")
    print(f"export LQC_GUARD_CACHE={shlex.quote(str(folder))}")
    return Exit.OK
