"""Encoders with random weights, small enough to build in a test. They tell colours and words."""

import torch

WORDS = [f"{topic}{number}" for topic in ("ball", "vote", "cake") for number in range(12)]
SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def image_encoder(folder, seed=0):
    import transformers

    torch.manual_seed(seed)
    config = transformers.Dinov2Config(image_size=168, patch_size=56, mlp_ratio=1, **SIZES)
    transformers.Dinov2Model(config).save_pretrained(folder)
    transformers.BitImageProcessor().save_pretrained(folder)
    return str(folder)


def text_encoder(folder):
    import transformers

    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    config = transformers.BertConfig(
        vocab_size=len(words), intermediate_size=32, max_position_embeddings=64, **SIZES
    )
    transformers.BertModel(config).save_pretrained(folder)
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return str(folder)
