"""Searches, with atheris, for input that breaks a parser's invariant. The invariants are in `tests/properties/`.

    make fuzz                              # installs atheris, and tries every parser
    make fuzz ARGS='claims --seconds 600'

Each parser's corpus is kept in `build/fuzz/NAME/`, so a later run goes on from it. An input that fails is saved
there as `failed`, and `python -m fuzz NAME --replay FILE` runs it again.
"""

import argparse
import multiprocessing
import os
import sys
import time
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["lqc_guard"]):
    from tests.properties.parsers import PARSERS

_WORK = Path("build/fuzz")
_LONGEST_INPUT = 4096
_LONGEST_WORD = 64
"""libFuzzer takes no longer one."""
_SECONDS_FOR_ONE_INPUT = 60


def _options(name):
    """For libFuzzer, with the seeds and the words in the files that it reads."""
    parser, corpus = PARSERS[name], _WORK / name / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(parser.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    dictionary = corpus.with_name("words.dict")
    escaped = ("".join(f"\\x{byte:02x}" for byte in word[:_LONGEST_WORD]) for word in parser.words)
    dictionary.write_text("".join(f'"{word}"\n' for word in escaped))
    return [
        str(corpus),
        f"-dict={dictionary}",
        f"-artifact_prefix={corpus.parent}/",
        f"-max_len={_LONGEST_INPUT}",
        f"-timeout={_SECONDS_FOR_ONE_INPUT}",
        "-verbosity=0",
    ]


def _search(name, seconds):
    """libFuzzer ends the process. Its own limit is on the clock, which says little on a busy machine."""
    check, runs = PARSERS[name].check, 0

    def run_one(data):
        nonlocal runs
        if time.process_time() > seconds:
            print(f"{name}: {runs:,} inputs, and none failed", flush=True)
            os._exit(0)
        runs += 1
        try:
            check(data)
        except Exception:
            (_WORK / name / "failed").write_bytes(data)
            raise

    atheris.Setup([sys.argv[0], *_options(name)], run_one)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PARSERS))
    parser.add_argument("--seconds", type=float, default=15, help="of processor time, for each parser")
    parser.add_argument("--replay", type=Path, metavar="FILE")
    args = parser.parse_args()
    if unknown := set(args.names) - set(PARSERS):
        parser.error(f"there is no parser {min(unknown)}")
    failed = []
    for name in args.names or PARSERS:
        if args.replay:
            PARSERS[name].check(args.replay.read_bytes())
            continue
        process = multiprocessing.get_context("fork").Process(target=_search, args=(name, args.seconds))
        process.start()
        process.join()
        if process.exitcode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
