import io
import json
from typing import NamedTuple

import pytest
from termcolor import can_colorize

from lqc_guard.cli.main import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, inside an empty folder."""
    monkeypatch.chdir(tmp_path)
    for name in ("FORCE_COLOR", "NO_COLOR", "LQC_GUARD_DEBUG"):
        monkeypatch.delenv(name, raising=False)

    def run(*argv, stdin=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode())), "utf-8"))
        try:
            code = main([str(argument) for argument in argv])
        except SystemExit as stop:
            code = stop.code
        return Ran(code, *capsys.readouterr())

    can_colorize.cache_clear()  # It reads the environment only once.
    yield run
    can_colorize.cache_clear()
