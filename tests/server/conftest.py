from contextlib import ExitStack

import httpx
import pytest
from openai import OpenAI

from lqc_guard.server.app import create_app
from tests.server.hosting import hosted


@pytest.fixture
def cleanup(llm):
    with ExitStack() as stack:
        yield stack
        llm.closed.set()  # Ends stalled replies, which a server would otherwise wait for.


@pytest.fixture
def serve(guard, llm, cleanup):
    def start(guard=guard, upstream_url=llm.url, **options):
        return cleanup.enter_context(hosted(create_app(guard, upstream_url, **options)))

    return start


@pytest.fixture
def connect(serve, cleanup):
    """Starts a server, and gives the official client for it."""

    def client(*guard, api_key="client-key", **options):
        url = f"{serve(*guard, **options)}/v1"
        return cleanup.enter_context(OpenAI(base_url=url, api_key=api_key, max_retries=0, timeout=120))

    return client


@pytest.fixture(scope="session")
def http():
    with httpx.Client(timeout=120, headers={"connection": "close"}) as client:
        yield client
