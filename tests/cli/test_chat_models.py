import sys

import pytest
import torch
import transformers

from lqc_guard.adapters.chat_models import load_chat_model
from lqc_guard.errors import InputError, MissingExtraError, ModelError
from tests.tiny_models import tiny_backbone


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tiny_backbone(tmp_path_factory.mktemp("chat"), "llama")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json", eos_token="<s>")
    tokenizer.chat_template = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant: "
    tokenizer.save_pretrained(folder)
    return load_chat_model(f"local:{folder}").model_copy(update={"max_tokens": 12})


def test_the_stream_is_what_transformers_generates(local):
    prompt = local.tokenizer.apply_chat_template([{"role": "user", "content": "Hi"}], return_dict=False)
    made = local.network.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=12)[0, len(prompt) :]
    chunks = [chunk.text for chunk in local.stream("Hi")]
    assert "".join(chunks) == local.invoke("Hi").text == local.tokenizer.decode(made, skip_special_tokens=True)
    assert len(chunks) > 3


def test_a_stop_sequence(local):
    whole = local.invoke("Hi").text
    assert local.invoke("Hi", stop=[whole[5:8]]).text == whole[: whole.index(whole[5:8])]


def test_a_conversation_past_the_window(local):
    with pytest.raises(InputError, match="start a new one"):
        local.invoke("x" * 5000)


def test_a_folder_without_a_chat_model(tmp_path):
    with pytest.raises(ModelError, match="Could not load"):
        load_chat_model(f"local:{tmp_path}")
    with pytest.raises(ModelError, match="instruct model"):
        load_chat_model(f"local:{tiny_backbone(tmp_path, 'llama')}")


@pytest.mark.parametrize(
    ("name", "module", "remedy"),
    [
        (None, "torch", r"\[local\]"),
        ("openai:fake", "langchain_openai", r"\[openai\]"),
        ("ollama:fake", "langchain_ollama", "langchain-ollama"),
    ],
)
def test_a_missing_package(monkeypatch, name, module, remedy):
    monkeypatch.delitem(sys.modules, "lqc_guard.adapters.local_model", raising=False)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtraError, match=remedy):
        load_chat_model(name)


def test_a_missing_key(llm, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(ModelError, match="OPENAI_API_KEY"):
        load_chat_model("openai:fake")
