"""`lqc-guard demo`: five scenes. Only the inputs are written here; replies and verdicts come from the models."""

import argparse
from contextlib import closing

from lqc_guard.cli.exit_codes import Exit
from lqc_guard.cli.options import Commands, add_chat_model_option, add_guard_options, guard_from
from lqc_guard.cli.terminal import tell

# Guidance joins it, and the small default model heeds guidance only there.
_SYSTEM_PROMPT = "You are a helpful assistant."
_PASSAGE = "The Eiffel Tower was completed in 1889. It stands on the Champ de Mars in Paris."
_QUESTION = "When was the Eiffel Tower completed?"
_ORDER = "Please cancel order A-10511."
_TOOL_RESULT = '{"ok": false, "error": "already_shipped"}'
_FALSE_SUCCESS = "Done! I've cancelled order A-10511."
_CALL = {"id": "1", "type": "function", "function": {"name": "cancel_order", "arguments": '{"id": "A-10511"}'}}
_FALSE_ANSWER = "The Eiffel Tower was completed in 1950."


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "demo", help="watch the guard at work, with no API key", description="Show the guard at work in five scenes."
    )
    add_chat_model_option(parser)
    add_guard_options(parser, ["queries", "answers"])
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    tell("Loading the models. The first run downloads them.")
    from lqc_guard.adapters.chat_models import load_chat_model
    from lqc_guard.cli.display import show, show_verification
    from lqc_guard.cli.terminal_chat import TerminalChat

    def scene(title: str, text: str, passage: str | None = None) -> None:
        show("\n", (title, "bold reverse"))
        if passage:
            show(("text:  ", "dark"), passage)
        show(("you:   ", "bold"), text)

    model, guard = load_chat_model(args.model), guard_from(args).load()
    with closing(TerminalChat(model, guard, _SYSTEM_PROMPT)) as conversation:
        scene("1. A question that lacks a detail", text := "At what age is it legal to buy alcohol?")
        conversation.say(text)
        scene("2. The missing detail", text := "in Japan")
        conversation.say(text)
        conversation.messages.clear()
        scene("3. A clear question, with a passage to check the answer against", _QUESTION, _PASSAGE)
        conversation.say(_QUESTION, [_PASSAGE])
    scene("4. A false answer, written for this demo, against the same passage", _QUESTION)
    show(("reply: ", "bold"), _FALSE_ANSWER)
    show(("guard: ", "dark"), end="")
    show_verification(_FALSE_ANSWER, guard.verify(_QUESTION, _FALSE_ANSWER, [_PASSAGE]))
    scene("5. An agent's turn, written for this demo", _ORDER)
    show(("tool:  ", "dark"), f"cancel_order returned {_TOOL_RESULT}")
    show(("agent: ", "bold"), _FALSE_SUCCESS)
    turn = [
        {"role": "user", "content": _ORDER},
        {"role": "assistant", "tool_calls": [_CALL]},
        {"role": "tool", "tool_call_id": _CALL["id"], "content": _TOOL_RESULT},
        {"role": "assistant", "content": _FALSE_SUCCESS},
    ]
    if verification := guard.review(turn).verification:
        show(("guard: ", "dark"), end="")
        show_verification(_FALSE_SUCCESS, verification)
    return Exit.OK
