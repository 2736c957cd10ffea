import gzip
import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from lqc_guard import Guard
from tests.fake_llm import FakeLLM

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def guard():
    return Guard()


@pytest.fixture
def llm(monkeypatch):
    """A new stand-in for the answer LLM. It is also the server behind the model name `openai:fake`."""
    with FakeLLM() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data is not beside the checkout")
    return SHARED_DATA


@pytest.fixture(scope="session")
def shared_rows(shared_data):
    def read(name):
        with gzip.open(shared_data / f"{name}.jsonl.gz") as lines:
            return [json.loads(line) for line in lines]

    return read


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LQC_GUARD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
