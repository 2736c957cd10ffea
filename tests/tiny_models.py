"""Backbones with tiny random weights, for the architectures whose real weights are too large to test with."""

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

_SIZES = {"hidden_size": 32, "num_attention_heads": 4, "intermediate_size": 64}
_LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 256,
}
FAMILIES = {
    "llama": {"num_key_value_heads": 2, "rope_parameters": _LLAMA3_ROPE},
    "qwen2": {"num_key_value_heads": 2},
    "bert": {},
    "xlm-roberta": {},
    "deberta-v2": {
        "relative_attention": True,
        "position_buckets": 16,
        "norm_rel_ebd": "layer_norm",
        "share_att_key": True,
        "pos_att_type": ["p2c", "c2p"],
        "position_biased_input": False,
    },
}


def tiny_backbone(folder, family, dtype=torch.float32, layers=3):
    alphabet = ["<s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({symbol: id_ for id_, symbol in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", "<s> $A <s> $B", [("<s>", 0)])
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(alphabet), num_hidden_layers=layers, initializer_range=0.2, **_SIZES, **FAMILIES[family]
    )
    model = transformers.AutoModel.from_config(config)
    for name, tensor in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(tensor, std=0.1)
    model.to(dtype).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return str(folder)
