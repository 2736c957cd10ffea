"""`lqc-guard calibrate`: thresholds for a chosen false-alarm rate, from a log of ordinary prompts or answers."""

import argparse
from pathlib import Path

import lqc_guard
from lqc_guard.cli.example_files import logged_answers, prompts
from lqc_guard.cli.exit_codes import Exit
from lqc_guard.cli.options import Commands, add_model_option
from lqc_guard.cli.tables import add_table_options
from lqc_guard.errors import InputError

_DEFAULT_RATES = {"classifier": 0.02, "verifier": 0.05}


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser("calibrate", help="set thresholds from your own log", description=__doc__)
    add = parser.add_argument
    add("log", type=Path, metavar="LOG", help="a few hundred prompts or answers: text, CSV or JSON Lines")
    add("--answers", action="store_true", help="calibrate the verifier, on answers that are taken to be right")
    add("--false-alarms", type=float, metavar="RATE", help="(default: 0.02 of prompts, 0.05 of answers)")
    add("--out", type=Path, metavar="DIR", help="(default: calibrated-classifier, or calibrated-verifier)")
    add_model_option(parser, "classifier")
    add_model_option(parser, "verifier")
    add_table_options(parser)
    parser.set_defaults(run=run)


def _calibrate_classifier(args: argparse.Namespace, rate: float, out: Path) -> tuple[str, float, float]:
    from lqc_guard.query.calibration import calibrate
    from lqc_guard.query.config import ClassifierConfig
    from lqc_guard.runtime.model_folder import check_writable

    check_writable(out, ClassifierConfig)
    log = [example.query for example in prompts(args.log, args)]
    result = calibrate(lqc_guard.QueryClassifier.from_pretrained(args.classifier), log, rate)
    result.classifier.save_pretrained(out)
    return f"{result.prompts} prompts", result.flagged_before, result.flagged_after


def _calibrate_verifier(args: argparse.Namespace, rate: float, out: Path) -> tuple[str, float, float]:
    from lqc_guard.runtime.model_folder import check_writable
    from lqc_guard.verify.calibration import calibrate
    from lqc_guard.verify.config import VerifierConfig

    check_writable(out, VerifierConfig)
    log = logged_answers(args.log, args)
    result = calibrate(lqc_guard.HiddenStateVerifier.from_pretrained(args.verifier), log, rate)
    result.model.save(out)
    return f"{result.answers} answers that their evidence could check", result.flagged_before, result.flagged_after


def run(args: argparse.Namespace) -> int:
    stage = "verifier" if args.answers or args.verifier else "classifier"
    if stage == "verifier" and args.classifier:
        raise InputError("One run calibrates one model; leave out --classifier, or --answers and --verifier.")
    rate = _DEFAULT_RATES[stage] if args.false_alarms is None else args.false_alarms
    out = args.out or Path(f"calibrated-{stage}")
    calibrate = _calibrate_verifier if stage == "verifier" else _calibrate_classifier
    counted, before, after = calibrate(args, rate, out)
    print(f"Of {counted}, {before:.1%} were flagged and {after:.1%} are now.")
    print(f"Use it with --{stage} {out}")
    return Exit.OK
