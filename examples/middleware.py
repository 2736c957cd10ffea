"""An agent whose answer is checked against what its tools returned. The model must be able to call tools."""

import argparse
import os

from langchain.agents import create_agent

from lqc_guard import GuardMiddleware
from lqc_guard.adapters.chat_models import load_chat_model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default=os.environ.get("LQC_GUARD_MODEL"), help="provider:name")
model = load_chat_model(parser.parse_args().model or parser.error("name a model that can call tools, with --model"))


def look_up(landmark: str) -> str:
    """Facts about a landmark."""
    return "The Eiffel Tower was completed in 1889."


agent = create_agent(model, [look_up], middleware=[GuardMiddleware()])

reply = agent.invoke({"messages": ["When was the Eiffel Tower completed?"]})["messages"][-1]
verification = reply.response_metadata["lqc_guard"]["verification"]
print(reply.text)
print(verification["status"], [span["text"] for span in verification["spans"]])
