"""Entry points for `langgraph dev` and LangGraph Server, which bring their own checkpointer.

LQC_GUARD_MODEL names the chat model as provider:name. Without it, a small local model answers.
"""

import os

from langchain.agents import create_agent

from lqc_guard import Guard, GuardMiddleware, build_graph
from lqc_guard.adapters.chat_models import load_chat_model

model = load_chat_model(os.environ.get("LQC_GUARD_MODEL"))
guard = Guard().load()

chat = build_graph(model, guard)
chat_with_interrupts = build_graph(model, guard, interrupt=True)
agent = create_agent(model, tools=[], middleware=[GuardMiddleware(guard)])
