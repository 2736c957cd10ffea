"""Plain cases that the adapter tests share."""

VAGUE = "At what age is it legal to buy alcohol?"
ASK = "Which country do you mean?"
REPLY = "in Japan"
ANSWER = "In Japan you must be 20 years old."
CLEAR = "Who wrote Hamlet?"

TOWER = "When was the Eiffel Tower completed?"
EVIDENCE = "The Eiffel Tower was completed in 1889."
GOOD = "The Eiffel Tower was completed in 1889."
BAD = "The Eiffel Tower was completed in 1950."


def verdict_of(message):
    return message.response_metadata["lqc_guard"]


def marked(verdict):
    return " ".join(span["text"] for span in verdict["verification"]["spans"])


def system_text(request):
    return "".join(str(message["content"]) for message in request["messages"] if message["role"] == "system")


def after_a_search(question, result):
    """A conversation whose turn has got as far as a tool's result."""
    call = {"id": "search-1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    return [
        {"role": "user", "content": question},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": result, "tool_call_id": "search-1"},
    ]
