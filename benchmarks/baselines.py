"""The plain float32 transformers baselines. Run as a script, it is the cold-start baseline."""

import sys

import torch
from transformers import AutoModel, AutoTokenizer


class QueryBaseline:
    """All layers of SmolLM2-135M, without its output head."""

    def __init__(self):
        self.tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M")
        self.tokenizer.pad_token = self.tokenizer.eos_token
        self.model = AutoModel.from_pretrained("HuggingFaceTB/SmolLM2-135M", dtype=torch.float32)

    @torch.inference_mode()
    def __call__(self, *texts):
        return self.model(**self.tokenizer(list(texts), padding=True, return_tensors="pt"), use_cache=False)


class AnswerBaseline:
    """XLM-R base, reading each token once, in windows of 512."""

    def __init__(self):
        self.tokenizer = AutoTokenizer.from_pretrained("FacebookAI/xlm-roberta-base")
        self.model = AutoModel.from_pretrained("FacebookAI/xlm-roberta-base", dtype=torch.float32)

    @torch.inference_mode()
    def __call__(self, question, answer, evidence):
        ids = self.tokenizer(f"{evidence} {question} {answer}", return_tensors="pt", verbose=False).input_ids
        return [self.model(window) for window in ids.split(512, dim=1)]


if __name__ == "__main__":
    QueryBaseline()(sys.argv[1])
