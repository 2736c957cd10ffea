"""One replica of a guarded chatbot. Replicas share nothing but the PostgreSQL checkpointer.

    DATABASE_URL=postgresql://... python -m integrations.postgres.replica THREAD [--model provider:name]

Each line read is a message from the user. Each line written is the reply and its verdict, as JSON.
"""

import argparse
import json
import os
import sys

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command

from lqc_guard import build_graph
from lqc_guard.adapters.chat_models import load_chat_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("thread", help="the conversation's id")
    parser.add_argument("--model", default=os.environ.get("LQC_GUARD_MODEL"), help="provider:name; local by default")
    parser.add_argument("--interrupt", action="store_true", help="pause the graph on a clarifying question")
    args = parser.parse_args()
    if not (url := os.environ.get("DATABASE_URL")):
        parser.error("set DATABASE_URL to a PostgreSQL connection string")
    config: RunnableConfig = {"configurable": {"thread_id": args.thread}}
    with PostgresSaver.from_conn_string(url) as checkpointer:
        checkpointer.setup()
        graph = build_graph(load_chat_model(args.model), checkpointer=checkpointer, interrupt=args.interrupt)
        for line in filter(None, map(str.strip, sys.stdin)):
            paused = graph.get_state(config).interrupts
            # With sync durability, a reply that the user has seen is already stored.
            state = graph.invoke(Command(resume=line) if paused else {"messages": [line]}, config, durability="sync")
            reply = state["messages"][-1]
            print(json.dumps({"text": reply.text, **reply.response_metadata["lqc_guard"]}), flush=True)


if __name__ == "__main__":
    main()
