EV = "The Eiffel Tower was completed in 1889."
BAD = "The Eiffel Tower was completed in 1950."
CLEAR = "When was the Eiffel Tower completed?"
VAGUE = "What is the legal drinking age?"


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def after_search(question=CLEAR, result=EV):
    """A turn in which a tool has returned, so that the model's next reply is the answer."""
    call = {"id": "call-1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    return [
        user(question),
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call-1", "content": result},
    ]
