"""The parts of the Ray tests that run inside the namespace. Each leaves its results in the folder that it is given."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from lqc_guard import Guard, Verification
from lqc_guard.audit import audit, cluster
from tests.audit import namespace

FATAL_ANSWER = "This one kills its worker."


@dataclass
class FatalRetriever:
    """Finds nothing, and kills the first process that asks."""

    victim: Path

    def invoke(self, query, *_, **__):
        with suppress(FileExistsError):
            with self.victim.open("x") as file:
                json.dump({"pid": os.getpid(), "home": str(Path.home())}, file)
            os.kill(os.getpid(), signal.SIGKILL)
        return []


class FatalVerifier:
    """Needs no model, and kills every process that is given one particular answer."""

    def makes_claims(self, question, answer):
        return True

    def verify(self, question, answer, evidence, strictness=0.5):
        if answer == FATAL_ANSWER:
            os.kill(os.getpid(), signal.SIGKILL)
        return Verification(status="supported")


def with_a_fatal_row(folder):
    guard = Guard(classifier=False, verifier=FatalVerifier())
    audit(folder / "log.jsonl", folder / "out.jsonl", guard=guard, ray=True, actors=1)


def with_one_death(folder):
    guard = Guard(retriever=FatalRetriever(folder / "victim"))
    with cluster.connected(cluster.LOCAL, cpus=2) as ray:
        audit(folder / "log.jsonl", folder / "killed.jsonl", guard=guard, ray=True, actors=2)
        joining = ["audit", folder / "short.jsonl", "-o", folder / "joined.jsonl"]
        joining += ["--ray", ray.get_runtime_context().gcs_address]
        subprocess.run([sys.executable, "-m", "lqc_guard.cli", *joining])
        listening = {socket.laddr.ip for socket in psutil.net_connections() if socket.status == psutil.CONN_LISTEN}
    facts = {"driver": os.getpid(), "listening": sorted(listening), "attempts": namespace.attempts_to_leave()}
    (folder / "facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    namespace.require_only_loopback()
    scenario, folder = sys.argv[1:]
    {"one death": with_one_death, "fatal row": with_a_fatal_row}[scenario](Path(folder))
