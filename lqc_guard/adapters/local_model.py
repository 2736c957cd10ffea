"""A LangChain chat model that runs on this machine, so that trying the guard needs no key."""

from collections.abc import Iterator
from inspect import signature
from typing import Any, Self

import torch
from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models.chat_models import BaseChatModel, generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from pydantic import Field
from transformers import AutoModelForCausalLM, AutoTokenizer

from lqc_guard.errors import InputError, ModelError
from lqc_guard.query.reading import read_history, without_results

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_REVISIONS = {DEFAULT_MODEL: "a10cc1512eabd3dde888204e902eca88bddb4951"}


class LocalChatModel(BaseChatModel):
    """Greedy decoding with a transformers instruct model.

    Example:
        build_graph(LocalChatModel.from_pretrained())
    """

    model_name: str
    network: Any = Field(exclude=True, repr=False)
    tokenizer: Any = Field(exclude=True, repr=False)
    max_tokens: int = 256

    @classmethod
    def from_pretrained(cls, name: str | None = None) -> Self:
        """Load a hub id or a folder. Only safetensors are read, and no code that comes with a model is run."""
        name = name or DEFAULT_MODEL
        source: dict[str, Any] = {"revision": _REVISIONS.get(name, "main"), "trust_remote_code": False}
        try:
            tokenizer = AutoTokenizer.from_pretrained(name, **source)
            if not tokenizer.chat_template:
                raise ModelError(f"{name} has no chat template; name an instruct model.")
            network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, use_safetensors=True, **source)
        except ModelError:
            raise
        except Exception as error:  # The hub client, its HTTP library and each file reader have their own errors.
            first_line, _, _ = str(error).strip().partition("\n")
            cause = f"{type(error).__name__}: {first_line}"
            raise ModelError(
                f"Could not load the chat model {name} ({cause}); check the name, the network and the disk."
            ) from error
        return cls(model_name=name, network=network, tokenizer=tokenizer)

    @property
    def _llm_type(self) -> str:
        return "lqc-guard-local"

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, stop, **kwargs))

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        limit = kwargs.get("max_tokens", self.max_tokens)
        made: list[int] = []
        text, sent, reason = "", 0, "stop"
        for token in self._tokens(self._prompt(messages, limit)):
            made.append(token)
            text = self.tokenizer.decode(made, skip_special_tokens=True)
            if found := [text.index(mark) for mark in stop or () if mark in text]:
                text = text[: min(found)]
                break
            if len(made) >= limit:
                reason = "length"
                break
            # Half a character, or the start of a stop sequence, waits for the next token.
            settled = len(text.rstrip("\ufffd")) - max(map(len, stop or [""]))
            if settled > sent:
                yield ChatGenerationChunk(message=AIMessageChunk(content=text[sent:settled]))
                sent = settled
        metadata = {"model_name": self.model_name, "finish_reason": reason}
        yield ChatGenerationChunk(message=AIMessageChunk(content=text[sent:], response_metadata=metadata))

    def _prompt(self, messages: list[BaseMessage], limit: int) -> list[int]:
        chat = [{"role": role, "content": text} for role, text in without_results(read_history(messages))]
        ids: list[int] = self.tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
        window = getattr(self.network.config, "max_position_embeddings", None)
        if window and len(ids) + limit > window:
            raise InputError(
                f"The conversation has {len(ids):,} tokens and {self.model_name} has room for {window - limit:,}; "
                "shorten it, or start a new one."
            )
        return ids

    def _tokens(self, ids: list[int]) -> Iterator[int]:
        """`generate` streams only from a thread; here a reader who stops reading stops the work."""
        ends = self.network.generation_config.eos_token_id
        ends = {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        # Its name changed during transformers 5.
        cache = "cache" if "cache" in signature(self.network.forward).parameters else "past_key_values"
        seen: dict[str, Any] = {}
        while True:
            with torch.inference_mode():
                output = self.network(torch.tensor([ids]), use_cache=True, logits_to_keep=1, **seen)
            ids, seen = [int(output.logits[0, -1].argmax())], {cache: output[cache]}
            if ids[0] in ends:
                return
            yield ids[0]
