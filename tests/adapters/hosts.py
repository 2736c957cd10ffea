"""For tests that run a real host in another process."""

import importlib.util
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def require(present, what):
    """A developer may lack a host, but CI must not pass by skipping it."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")


def require_package(name):
    try:
        present = importlib.util.find_spec(name)
    except ModuleNotFoundError:
        present = False
    require(present, name)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment(llm, **more):
    """Points a process at the loopback LLM, and leaves out whatever would turn on tracing."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("LANG", "OPENAI_"))}
    return {**kept, **llm.env, "LQC_GUARD_MODEL": "openai:fake", "PYTHONUTF8": "1", **more}


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()
