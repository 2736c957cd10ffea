"""The guard's nodes in a graph of your own, which retrieves only once the question is clear."""

import argparse
import os

from langgraph.graph import START, StateGraph

from lqc_guard.adapters.chat_models import load_chat_model
from lqc_guard.adapters.graph import GuardState, answer_node, guard_node, route, verify_node

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default=os.environ.get("LQC_GUARD_MODEL"), help="provider:name; local by default")
model = load_chat_model(parser.parse_args().model)


def retrieve(state: GuardState) -> dict[str, list[str]]:
    return {"evidence": ["The Eiffel Tower was completed in 1889."]}


builder = StateGraph(GuardState)
builder.add_node("guard", guard_node())
builder.add_sequence([("retrieve", retrieve), ("answer", answer_node(model)), ("verify", verify_node())])
builder.add_edge(START, "guard")
builder.add_conditional_edges("guard", route, {"answer": "retrieve", "clarify": "answer"})

reply = builder.compile().invoke({"messages": ["When was the Eiffel Tower completed?"]})["messages"][-1]
verification = reply.response_metadata["lqc_guard"]["verification"]
print(reply.text)
print(verification["status"], [span["text"] for span in verification["spans"]])
