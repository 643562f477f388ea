"""Models with random weights and real tokenizers of each kind, small enough to build in a test."""

import re
import string
from collections import Counter
from itertools import count
from pathlib import Path

import pandas as pd
import torch
import transformers
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from verbalize.common.defaults import get_default_templates

EXAMPLES = Path(__file__).parents[1] / "verbalize" / "examples"
LABELLED, UNLABELLED, TEST = (EXAMPLES / f"local_news_{role}.csv" for role in ("labelled", "unlabelled", "test"))
CLASSES = ["Transport", "Health", "Education", "Environment"]
ARCHITECTURES = {
    "roberta": "bpe",
    "bert": "wordpiece",
    "xlm-roberta": "sentencepiece",
    "camembert": "sentencepiece",
    "modernbert": "bpe",
}
_SPECIAL_TOKENS = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
_SIZES = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}


def read_texts(path=TEST):
    return pd.read_csv(path)["text"].tolist()


def build_tokenizer(kind):
    """The WordPiece and Unigram trainers break ties at random, so those vocabularies are listed instead."""
    template_text = " ".join(["", *get_default_templates("en", "topic"), *CLASSES, *map(str.lower, CLASSES)])
    corpus = [*read_texts(LABELLED), *read_texts(UNLABELLED), *read_texts(TEST), *[template_text] * 20]
    words = [word for word, _ in Counter(re.findall("[A-Za-z]{2,}", " ".join(corpus))).most_common(1000)]
    letters = sorted({*string.ascii_letters, *string.digits, *string.punctuation, *"".join(corpus)} - {" "})
    special_tokens = [*_SPECIAL_TOKENS.values(), "<mask>"]
    if kind == "bpe":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        options = {"vocab_size": 1500, "special_tokens": special_tokens, "show_progress": False}
        tokenizer.train_from_iterator(
            corpus, trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
        )
    elif kind == "wordpiece":
        pieces = dict.fromkeys(
            [*special_tokens, *letters, *(f"##{letter}" for letter in letters), *map(str.lower, words)]
        )
        tokenizer = Tokenizer(models.WordPiece(dict(zip(pieces, count())), unk_token="<unk>"))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
    else:
        pieces = [*special_tokens, "▁", *letters, *(f"▁{word}" for word in words)]
        tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.add_special_tokens([mask := AddedToken("<mask>", lstrip=True, special=True)])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, mask_token=mask, **_SPECIAL_TOKENS)


def build_model(directory, architecture, head=transformers.AutoModelForMaskedLM, chat_template=None):
    tokenizer = build_tokenizer(ARCHITECTURES.get(architecture, "bpe"))
    tokenizer.chat_template = chat_template
    token_ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "cls_token_id": 0, "sep_token_id": 2}
    overrides = {"local_attention": 16} if architecture == "modernbert" else {}
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        max_position_embeddings=514,
        initializer_range=0.15,
        **_SIZES | token_ids | overrides,
    )
    torch.manual_seed(0)
    network = head.from_config(config)
    if (bias := getattr(network.get_output_embeddings(), "bias", None)) is not None:
        torch.nn.init.normal_(bias)
    network.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)


def build_nli_model(directory):
    """A BERT with three outputs, whose tokenizer gives the hypothesis its own token type."""
    tokenizer = build_tokenizer("wordpiece")
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> $B:1 </s>:1", [("<s>", 0), ("</s>", 2)]
    )
    labels = dict(enumerate(["CONTRADICTION", "NEUTRAL", "ENTAILMENT"]))
    config = transformers.BertConfig(vocab_size=len(tokenizer), id2label=labels, initializer_range=0.15, **_SIZES)
    torch.manual_seed(0)
    transformers.BertForSequenceClassification(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)
