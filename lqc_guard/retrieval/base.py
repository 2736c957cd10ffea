"""What the retrievers share."""

from typing import Any

from langchain_core.retrievers import BaseRetriever
from pydantic import ConfigDict, ValidationError

from lqc_guard.errors import InputError


class Retriever(BaseRetriever):
    """A LangChain retriever whose bad or misspelt options raise our error. `ainvoke` runs `invoke` in a thread."""

    model_config = ConfigDict(extra="forbid")

    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{first['loc'][0]}={first['input']!r:.80} cannot be used: {first['msg']}.") from error
