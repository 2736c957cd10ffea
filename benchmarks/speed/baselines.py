"""Models in plain float32 transformers, without output heads. Torch uses every core, as it does by default."""

from functools import cache

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from lqc_guard.conversation import Conversation
from lqc_guard.runtime.conversion import checkpoint_folder
from lqc_guard.verify.claims import read_claims
from lqc_guard.verify.config import ENGLISH_PREFIX
from lqc_guard.verify.context import Context
from lqc_guard.verify.encoding import encode

WINDOW = 512

logging.set_verbosity_error()  # It would list each head that is left out.
logging.disable_progress_bar()


@cache
def _pretrained(name):
    return AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name, dtype=torch.float32)


@torch.inference_mode()
def smollm(text):
    """All layers of SmolLM2-135M."""
    tokenizer, model = _pretrained("HuggingFaceTB/SmolLM2-135M")
    model(**tokenizer(text, return_tensors="pt"), use_cache=False)


@torch.inference_mode()
def xlm_roberta(case):
    """XLM-R base, reading each token once, in windows."""
    tokenizer, model = _pretrained("FacebookAI/xlm-roberta-base")
    ids = tokenizer(f"{case.evidence} {case.question} {case.answer}", return_tensors="pt").input_ids
    for window in ids.split(WINDOW, dim=1):
        model(window)


class OwnBackbone:
    """The English verifier's backbone, reading all of an answer's claims in one batch."""

    def __init__(self, verifier):
        reader = verifier.readers[ENGLISH_PREFIX]
        self._config, self._tokenizer = reader.model.config, reader.backbone().tokenizer
        self._model = AutoModel.from_pretrained(checkpoint_folder(self._config.backbone), dtype=torch.float32)

    def with_whole_evidence(self, chat):
        """The tokens of each claim after all the evidence, or as much as fits in a window."""
        evidence = " ".join(passage.text for passage in Conversation.read(chat.messages).evidence)
        return [self._tokenizer.pair(evidence, claim.text).ids[-WINDOW:] for claim in read_claims(chat.answer).claims]

    def with_chosen_statements(self, chat):
        """The very tokens that the verifier reads."""
        conversation = Conversation.read(chat.messages)
        context = Context(conversation.question, conversation.evidence)
        cases = context.cases(read_claims(chat.answer).claims, self._config.evidence_bytes)
        return [piece.ids for case in cases for piece in encode(self._tokenizer, self._config, context, case)]

    @torch.inference_mode()
    def read(self, sequences):
        rows = [torch.tensor(ids) for ids in sequences]
        mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
        self._model(pad_sequence(rows, batch_first=True), mask)
