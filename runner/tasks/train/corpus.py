"""Turns a text file into token ids, with the model's own tokenizer."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from runner.core.errors import RunnerError, SettingError
from runner.core.settings import Model
from runner.models import pretrained
from runner.tasks.train.messages import Corpus, SpecialTokens
from runner.worker.cache import Cache

_KEY = "workload.corpus"
_WHOLE, _VOCABULARY, _SETTINGS = "tokenizer.json", "vocab.txt", "tokenizer_config.json"
_CHUNK_CHARS = 1 << 20


def tokenise(text: Path, model: Model, vocab: int, cache: Cache) -> Corpus:
    if text.is_dir():
        raise SettingError(_KEY, f"is the folder {text}", "Name one text file.")
    names = [_WHOLE, _VOCABULARY, _SETTINGS]
    found = pretrained.find(model, names, cache) if model.path or model.hub else []
    files = {file.name: file for file in found}
    if not files.keys() & {_WHOLE, _VOCABULARY}:
        cure = f"Choose a model's folder or hub id with {_WHOLE} or {_VOCABULARY}."
        raise SettingError(_KEY, "needs a tokenizer, and this model has none", cure)
    tokenizer = _load(files)
    if (size := tokenizer.get_vocab_size()) > vocab:
        raise RunnerError(f"its tokenizer has {size} tokens, but its config has room for {vocab}")
    special = SpecialTokens(*(_id_of(tokenizer, name) for name in ("[CLS]", "[SEP]", "[MASK]")))

    def fill(folder: Path) -> None:
        with (folder / "ids").open("wb") as ids:
            for lines in _chunks(text):
                for encoding in tokenizer.encode_batch(lines, add_special_tokens=False):
                    ids.write(np.array(encoding.ids, np.int32).tobytes())

    hashes = [cache.sha256(file) for file in (text, *found)]
    path = cache.folder("corpora", hashes, fill) / "ids"
    return Corpus(str(path), hashes[0], path.stat().st_size // np.int32().itemsize, special)


def _load(files: dict[str, Path]) -> Any:
    try:
        from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
    except ImportError:
        cure = "Install the extra `text`: pip install '.[text]'"
        raise SettingError(_KEY, "needs the package tokenizers", cure) from None
    settings = pretrained.read_json(files[_SETTINGS]) if _SETTINGS in files else {}
    try:
        if _WHOLE in files:
            tokenizer = Tokenizer.from_file(str(files[_WHOLE]))
        else:
            tokenizer = Tokenizer(models.WordPiece(str(files[_VOCABULARY]), unk_token="[UNK]"))
            tokenizer.normalizer = normalizers.BertNormalizer(
                lowercase=settings.get("do_lower_case", True),
                strip_accents=settings.get("strip_accents"),
            )
            tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        return _ready(tokenizer)
    except Exception as error:  # Its errors share no narrower class.
        raise RunnerError(f"can't read the model's tokenizer: {error}") from error


def _ready(tokenizer: Any) -> Any:
    """Able to encode whole lines, in tokenizers 1.0 and in the 0.x that transformers asks for."""
    if hasattr(tokenizer, "compile"):
        tokenizer.truncation = tokenizer.padding = None
        return tokenizer.compile()
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _id_of(tokenizer: Any, token: str) -> int:
    if (number := tokenizer.token_to_id(token)) is None:
        raise RunnerError(f"its tokenizer has no {token}, so it is not BERT's")
    return int(number)


def _chunks(text: Path) -> Iterator[list[str]]:
    try:
        with text.open(encoding="utf-8-sig") as file:
            while lines := file.readlines(_CHUNK_CHARS):
                yield lines
    except UnicodeDecodeError:
        raise SettingError(_KEY, f"is not UTF-8 text: {text}", "Save it as that.") from None
