"""Each kind of log gives the same exchange. No model runs here."""

import csv
import json

import pytest
from langchain_core.documents import Document
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, messages_to_dict

from lqc_guard.audit.jobs import AuditJob, utc_time
from lqc_guard.audit.logs.reader import LogReader
from lqc_guard.errors import InputError
from tests.audit.logs import BAD, EVIDENCE, QUESTION, chat, logged_verdict, write_lines
from tests.audit.test_files import parquet

SYSTEM, USER, ANSWER = chat(EVIDENCE, QUESTION, BAD)["messages"]
SCHEMA = {"type": "function", "function": {"name": "search", "parameters": {"type": "object"}}}
CALL = {"id": "c1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
CALLED = [
    {"role": "assistant", "content": "Let me look.", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": EVIDENCE},
]
CHAT_REQUEST = {"model": "small", "messages": [SYSTEM, USER]}
COMPLETION = {"model": "small-1", "created": 1772442000, "choices": [{"index": 0, "message": ANSWER}]}
ITEMS = [
    USER,
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Let me look."}]},
    {"type": "function_call", "call_id": "c1", "name": "search", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c1", "output": EVIDENCE},
]
OUTPUT = [
    {"type": "reasoning", "summary": []},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": BAD}]},
]
CLAUDE_REQUEST = {"model": "small", "system": [{"type": "text", "text": EVIDENCE}], "messages": [USER]}
CLAUDE_REPLY = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": BAD}],
    "stop_reason": "end_turn",
}
LANGCHAIN = [
    HumanMessage(QUESTION),
    AIMessage("", tool_calls=[{"id": "c1", "name": "search", "args": {}}]),
    ToolMessage(EVIDENCE, tool_call_id="c1"),
    AIMessage(BAD),
]
DEEPEVAL_CALL = {"name": "search", "inputParameters": {"q": "tower"}, "output": EVIDENCE}


def run(run_type, inputs, outputs, parent=None, trace="t1", **fields):
    ids = {"id": f"{trace}-{run_type}", "trace_id": trace, "parent_run_id": parent}
    return {**ids, "run_type": run_type, "inputs": inputs, "outputs": outputs, "error": None, **fields}


def observation(kind, given, output, parent=None, **fields):
    return {"traceId": "t1", "type": kind, "parentObservationId": parent, "input": given, "output": output, **fields}


def batch_output(custom_id, body=COMPLETION):
    return {"id": "b1", "custom_id": custom_id, "response": {"status_code": 200, "body": body}, "error": None}


def batch_input(custom_id, body=CHAT_REQUEST):
    return {"custom_id": custom_id, "method": "POST", "url": "/v1/chat/completions", "body": body}


MODEL_RUN = run(
    "llm",
    {"messages": [[dumpd(SystemMessage(EVIDENCE)), dumpd(HumanMessage(QUESTION))]]},
    {"generations": [[{"text": BAD, "message": dumpd(AIMessage(BAD))}]]},
    parent="t1-chain",
    extra={"metadata": {"ls_model_name": "small"}, "invocation_params": {"tools": [SCHEMA]}},
    start_time="2026-03-02T09:00:00.123456",
)
LANGFUSE_TRACE = {"id": "t1", "timestamp": "2026-03-02", "bookmarked": False, "input": QUESTION, "output": BAD}
GENERATION = observation("GENERATION", [SYSTEM, USER, {"role": "tool", "content": SCHEMA}], ANSWER, parent="o1")
SHAREGPT = [
    ("human", QUESTION),
    ("function_call", '{"name": "search", "arguments": {}}'),
    ("observation", EVIDENCE),
    ("gpt", BAD),
]
WITH_TOOL = {
    "openai messages": [{"messages": [USER, *CALLED, ANSWER], "tools": [SCHEMA]}],
    "responses": [{"request": {"input": ITEMS}, "response": {"object": "response", "output": OUTPUT}}],
    "sharegpt": [{"conversations": [{"from": who, "value": text} for who, text in SHAREGPT], "tools": "[]"}],
    "langchain dicts": [{"messages": messages_to_dict(LANGCHAIN)}],
    "langsmith graph": [
        run("chain", {"messages": [["user", QUESTION]]}, {"messages": [message.model_dump() for message in LANGCHAIN]})
    ],
    "ragas chat": [
        {
            "user_input": [
                {"content": QUESTION, "type": "human"},
                {"content": "", "type": "ai", "tool_calls": [{"name": "search", "args": {}}]},
                {"content": EVIDENCE, "type": "tool"},
                {"content": BAD, "type": "ai"},
            ]
        }
    ],
    "deepeval agent": [{"input": QUESTION, "actual_output": BAD, "tools_called": [DEEPEVAL_CALL]}],
    "deepeval agent chat": [{"scenario": "Asks", "turns": [USER, ANSWER | {"tools_called": [DEEPEVAL_CALL]}]}],
}
LOGS = WITH_TOOL | {
    "request and response": [{"request": CHAT_REQUEST, "response": COMPLETION}],
    "messages and answer": [{"messages": [SYSTEM, USER], "question": QUESTION, "response": BAD}],
    "responses in one": [{"instructions": EVIDENCE, "input": QUESTION, "output": OUTPUT}],
    "anthropic": [{"request": CLAUDE_REQUEST, "response": CLAUDE_REPLY}],
    "anthropic chat": [{"system": EVIDENCE, "messages": [USER, CLAUDE_REPLY]}],
    "openai batch": [batch_output("r1"), batch_input("r1")],
    "anthropic batch": [
        {"custom_id": "r1", "params": CLAUDE_REQUEST},
        {"custom_id": "r1", "result": {"type": "succeeded", "message": CLAUDE_REPLY}},
    ],
    "langsmith": [
        run("chain", {"question": QUESTION}, {"output": BAD}),
        run("retriever", {"query": QUESTION}, {"documents": []}, parent="t1-chain"),
        MODEL_RUN,
    ],
    "langsmith nested": [run("chain", {"question": QUESTION}, {"output": BAD}, child_runs=[MODEL_RUN])],
    "langsmith openai": [run("llm", CHAT_REQUEST, COMPLETION)],
    "langsmith chain": [run("chain", {"input": QUESTION}, {"answer": BAD, "context": [dumpd(Document(EVIDENCE))]})],
    "langsmith data set": [{"inputs": {"question": QUESTION, "context": EVIDENCE}, "outputs": {"answer": BAD}}],
    "langfuse": [observation("SPAN", QUESTION, BAD), GENERATION],
    "langfuse trace": [LANGFUSE_TRACE | {"observations": [GENERATION]}],
    "langfuse function": [observation("SPAN", {"args": [QUESTION], "kwargs": {}, "context": EVIDENCE}, f'"{BAD}"')],
    "langfuse storage": [
        {"trace_id": "t1", "type": "GENERATION", "input": json.dumps(CHAT_REQUEST), "output": BAD},
        {"trace_id": "t1", "name": "helpful", "value": 1, "data_type": "NUMERIC"},
    ],
    "ragas": [{"user_input": QUESTION, "retrieved_contexts": [EVIDENCE], "response": BAD, "reference": "1889"}],
    "deepeval": [{"input": QUESTION, "actual_output": BAD, "retrieval_context": f"Bees.|{EVIDENCE}", "context": "No."}],
    "deepeval chat": [{"turns": [USER, ANSWER | {"retrieval_context": [EVIDENCE]}], "context": None}],
    "table": [{"Question": QUESTION, "Answer": BAD, "System prompt": EVIDENCE, "Messages": 2, "Tools": "none"}],
}


def read(*files, **chosen):
    return list(LogReader([str(file) for file in files], AuditJob().columns(chosen)))


def outcomes(entries):
    return [str(one.exchange) if isinstance(one.exchange, InputError) else one.exchange.answer for one in entries]


def save_csv(path, records, cell):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for record in records for name in record))
        writer.writeheader()
        for record in records:
            writer.writerow({name: cell(v) if isinstance(v, list | dict) else v for name, v in record.items()})
    return path


SAVERS = {
    "jsonl": lambda folder, records: write_lines(folder / "log.jsonl", records),
    "array": lambda folder, records: write_lines(folder / "log.json", [json.dumps(records, indent=1)]),
    "csv": lambda folder, records: save_csv(folder / "log.csv", records, json.dumps),
    "pandas": lambda folder, records: save_csv(folder / "log.csv", records, repr),
}


@pytest.mark.parametrize("saved_as", SAVERS)
@pytest.mark.parametrize("name", LOGS)
def test_logs_are_read_as_saved(name, saved_as, tmp_path):
    records = LOGS[name]
    if name == "langfuse storage" and saved_as in ("csv", "pandas"):
        records = records[:1]  # Scores have a table of their own.
    [entry] = read(SAVERS[saved_as](tmp_path, records))
    exchange = entry.exchange
    assert outcomes([entry]) == [BAD]
    assert (exchange.conversation.question, exchange.turn) == (QUESTION, 1)
    given = {passage.text for passage in exchange.conversation.evidence_with(exchange.evidence)}
    assert given - {"Bees."} == {QUESTION, EVIDENCE}
    assert exchange.called == (["search"] if name in WITH_TOOL else [])
    assert not exchange.conversation.has_unseen_evidence


def test_a_null_field_makes_no_column_ambiguous(tmp_path):
    [entry] = read(write_lines(tmp_path / "log.jsonl", [{"prompt": None, "input": QUESTION, "output": OUTPUT}]))
    assert entry.exchange.conversation.question == QUESTION


def test_nested_columns_of_parquet(tmp_path):
    (tmp_path / "log.parquet").write_bytes(parquet([{"id": 1, "messages": [USER, *CALLED, ANSWER]}]))
    [entry] = read(tmp_path / "log.parquet")
    assert (entry.columns, entry.exchange.answer, entry.exchange.called) == ({"id": 1}, BAD, ["search"])


def test_every_answer_of_a_chat_and_only_the_new_one_of_a_request(tmp_path):
    whole = chat(EVIDENCE, "Hi", "Hello!", QUESTION, BAD, "Thanks")
    request = {"request": {"messages": whole["messages"][:4]}, "response": COMPLETION}
    entries = read(write_lines(tmp_path / "log.jsonl", [whole, request, whole["messages"]]))
    found = [(entry.line, entry.exchange.turn, len(entry.exchange.conversation.messages)) for entry in entries]
    assert found == [(1, 1, 2), (1, 2, 4), (2, 2, 4), (3, 1, 2), (3, 2, 4)]


@pytest.mark.parametrize(
    "response",
    [
        {"choices": [{"message": ANSWER}, {"message": CALLED[0]}, {"message": ANSWER | {"content": EVIDENCE}}]},
        {"choices": [{"text": BAD}, {"text": EVIDENCE}]},
        {"generations": [[{"message": dumpd(AIMessage(BAD))}, {"text": EVIDENCE}]]},
    ],
)
def test_every_choice_is_an_answer_to_the_same_request(response, tmp_path):
    entries = read(write_lines(tmp_path / "log.jsonl", [{"request": CHAT_REQUEST, "response": response}]))
    assert outcomes(entries) == [BAD, EVIDENCE]
    assert {(entry.exchange.turn, len(entry.exchange.conversation.messages)) for entry in entries} == {(1, 2)}


def test_an_array_is_a_conversation_only_if_it_holds_messages(tmp_path):
    sorted_keys = write_lines(tmp_path / "a.json", [json.dumps([USER, ANSWER], sort_keys=True)])
    table = write_lines(tmp_path / "b.json", [[{"role": "tester", "answer": BAD}]])
    assert outcomes(read(sorted_keys, table)) == [BAD, BAD]


def test_model_time_and_tools(tmp_path):
    generation = GENERATION | {"providedModelName": "small", "startTime": "2026-03-02T23:30:00-02:00"}
    records = [MODEL_RUN, generation, *LOGS["request and response"]]
    exchanges = [entry.exchange for entry in read(write_lines(tmp_path / "log.jsonl", records))]
    assert [(one.model, utc_time(one.time)[:16], one.tools) for one in exchanges] == [
        ("small", "2026-03-02T09:00", [SCHEMA]),
        ("small", "2026-03-03T01:30", [SCHEMA]),
        ("small-1", "2026-03-02T09:00", []),
    ]


@pytest.mark.parametrize("time", ["01/02/2026", 46083, "20260302", "", None, [], "9999-12-31T23:59:00-05:00"])
def test_a_time_is_never_guessed(time):
    assert utc_time(time) is None


def test_what_the_provider_holds_is_known_to_be_missing(tmp_path):
    continued = {"request": {"input": QUESTION, "previous_response_id": "resp_1"}, "response": {"output": OUTPUT}}
    entries = read(write_lines(tmp_path / "log.jsonl", [continued, COMPLETION, CLAUDE_REPLY, batch_output("r1")]))
    assert outcomes(entries) == [BAD] * 4
    assert all(entry.exchange.conversation.is_partial for entry in entries)


@pytest.mark.parametrize("custom_id", ['{"ticket": 7}', "[7]", {"ticket": 7}])
def test_a_batch_id_that_looks_nested_still_pairs_and_is_kept(custom_id, tmp_path):
    [entry] = read(write_lines(tmp_path / "batch.jsonl", [batch_output(custom_id), batch_input(custom_id)]))
    assert entry.exchange.conversation.question == QUESTION
    assert entry.columns["custom_id"] == custom_id


def test_batches_that_reuse_an_id_are_paired_by_folder_or_refused(tmp_path):
    files = []
    for day in ("monday", "tuesday"):
        (tmp_path / day).mkdir()
        asked = batch_input("r1", chat(EVIDENCE, day))
        files += [write_lines(tmp_path / day / "in.jsonl", [asked])]
        files += [write_lines(tmp_path / day / "out.jsonl", [batch_output("r1")])]
    assert [entry.exchange.conversation.question for entry in read(*files)] == ["monday", "tuesday"]
    [refusal] = outcomes(read(files[0], files[2], files[1].rename(tmp_path / "out.jsonl")))
    assert "Several requests" in refusal


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"messages": "hello"}, "list of role/content"),
        ({"messages": [USER]}, "no answer"),
        ({"messages": [USER, {"role": "narrator", "content": BAD}]}, "'narrator'"),
        ({"question": QUESTION, "answer": {"verdict": BAD}}, "--column answer=NAME.KEY"),
        ({"request": CHAT_REQUEST, "response": '{"verdict": 1}'}, "--column answer=NAME.KEY"),
        ({"request": CHAT_REQUEST, "response": {"error": {"message": "Busy"}}}, "failed, so there is no answer: Busy"),
        ({"user_input": QUESTION}, "no answer"),
        ({"messages": [USER, ANSWER | {"content": [{"type": "text", "text": BAD}], "tool_calls": 1}]}, "pass a list"),
        ({"note": 1}, "no column 'answer'"),
        (batch_input("r1"), "output file"),
        ({"custom_id": "r1", "response": None, "error": {"message": "Expired"}}, "Expired"),
        ({"custom_id": "r1", "result": {"type": "canceled"}}, "canceled"),
        (run("llm", CHAT_REQUEST, None, error="Timeout"), "Timeout"),
        ({"lqc_guard": {"route": "answer"}}, "lqc_guard.query"),
    ],
)
def test_a_bad_row_says_why_and_costs_only_itself(record, cause, tmp_path):
    entries = sorted(read(write_lines(tmp_path / "log.jsonl", [record, {"answer": BAD}])), key=lambda one: one.line)
    bad, good = outcomes(entries)
    assert cause in bad
    assert good == BAD


def test_a_bad_file_costs_only_itself(tmp_path):
    cut = write_lines(tmp_path / "a.json", ['[{"answer": "a"}, {"ans'])
    other = write_lines(tmp_path / "b.csv", ["name,age"])
    entries = read(cut, other, write_lines(tmp_path / "c.jsonl", [{"answer": BAD}]))
    assert [(entry.line, isinstance(entry.exchange, InputError)) for entry in entries] == [
        (1, False),
        (2, True),
        (None, True),
        (1, False),
    ]


def test_records_without_an_answer_are_counted(tmp_path):
    calling = {"request": CHAT_REQUEST, "response": {"choices": [{"message": CALLED[0]}]}}
    reader = LogReader(
        [str(write_lines(tmp_path / "log.jsonl", [calling, *LOGS["langsmith"]]))], AuditJob().columns({})
    )
    assert outcomes(reader) == [BAD]
    assert reader.passed_over == 2


def test_an_empty_file_is_named(tmp_path):
    files = [
        str(write_lines(tmp_path / name, records)) for name, records in (("a.csv", []), ("b.jsonl", LOGS["table"]))
    ]
    reader = LogReader(files, AuditJob().columns({}))
    assert (outcomes(reader), reader.notices) == ([BAD], [f"{files[0]} has no rows."])


def test_chosen_columns_lead_into_any_record(tmp_path):
    log = write_lines(tmp_path / "log.jsonl", [run("chain", {"ask": QUESTION}, {"say": [BAD]}, name="bot")])
    [entry] = read(log, question="inputs.ask", answer="outputs.say.0", model="name")
    assert (entry.exchange.conversation.question, entry.exchange.answer, entry.exchange.model) == (QUESTION, BAD, "bot")


def test_a_logged_verdict_needs_no_text(tmp_path):
    records = [logged_verdict(tools=["search"]), logged_verdict(**chat(EVIDENCE, "Hi", "Hello!", QUESTION, BAD))]
    bare, whole = (entry.exchange for entry in read(write_lines(tmp_path / "log.jsonl", records)))
    assert (bare.answer, bare.called, bare.verdict["verification"]["status"]) == (None, ["search"], "supported")
    assert (whole.answer, whole.turn) == (BAD, 2)
