import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver

from tests.fake_llm import FakeLLM


@pytest.fixture(scope="package")
def lasting_llm():
    """One address for all tests, because a client for each new one is slow to build."""
    with FakeLLM() as server:
        yield server


@pytest.fixture
def llm(lasting_llm):
    lasting_llm.requests.clear()
    return lasting_llm.script()


@pytest.fixture
def model(llm):
    return llm.chat_model()


class Runs(BaseCallbackHandler):
    def __init__(self):
        self.names = []

    def on_chain_start(self, serialized, inputs, *, name=None, **kwargs):
        self.names.append(name)


@pytest.fixture
def runs():
    return Runs()


class Saver(InMemorySaver):
    def everything(self):
        """Every checkpoint and pending write of every thread."""
        return repr(list(self.list(None)))


@pytest.fixture
def saver():
    return Saver()


@pytest.fixture
def thread():
    return {"configurable": {"thread_id": "1"}}
