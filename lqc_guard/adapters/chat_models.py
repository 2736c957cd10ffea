"""Turns a name from the command line into a LangChain chat model."""

from langchain_core.language_models import BaseChatModel

from lqc_guard.errors import MissingExtraError, ModelError, needs_extra

LOCAL = "local"


def load_chat_model(name: str | None) -> BaseChatModel:
    """The chat model of this name.

    Args:
        name: `None` or "local" for a small model on this machine, "local:" and a hub id or folder for another, or
            whatever LangChain's `init_chat_model` takes, such as "openai:gpt-4o-mini".
    """
    provider, _, model = (name or LOCAL).partition(":")
    if provider == LOCAL:
        with needs_extra("local"):
            from lqc_guard.adapters.local_model import LocalChatModel

        return LocalChatModel.from_pretrained(model or None)
    if provider == "openai":
        with needs_extra("openai"):
            import langchain_openai  # noqa: F401
    from langchain.chat_models import init_chat_model

    try:
        return init_chat_model(name or LOCAL)
    except ImportError as error:
        raise MissingExtraError(f"The chat model {name!r} needs another package. {error}") from error
    except Exception as error:  # Each provider has its own error for a missing key.
        if "model provider" in str(error):
            remedy = "write provider:name, such as openai:gpt-4o-mini or ollama:llama3.2, or write local"
            raise ModelError(f"The chat model {name!r} has no provider that LangChain knows; {remedy}.") from error
        raise ModelError(f"The chat model {name!r} could not be set up: {' '.join(str(error).split()):.300}") from error
