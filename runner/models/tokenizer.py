"""A model's tokenizer, in `tokenizers` 1.0 and in the 0.x that `transformers` asks for."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.core.errors import RunnerError, SettingError
from runner.core.settings import Model
from runner.models import folders
from runner.worker.cache import Cache

_WHOLE, _VOCABULARY, _SETTINGS = "tokenizer.json", "vocab.txt", "tokenizer_config.json"
WANTED = f"{_WHOLE} or {_VOCABULARY}"
_SPECIAL = {"unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "pad": "[PAD]", "mask": "[MASK]"}


@dataclass(frozen=True)
class TokenizerFiles:
    main: Path
    settings: Path | None = None

    def sha256(self, cache: Cache) -> str:
        return cache.joint_sha256([file for file in (self.main, self.settings) if file])

    def load(self, most_tokens: int | None = None) -> Any:
        """It pads nothing, and cuts only at `most_tokens`, whatever was saved with it."""
        from tokenizers import Tokenizer

        cut = {"direction": "Right", "strategy": "LongestFirst", "stride": 0}
        limits = {"padding": None, "truncation": most_tokens and {**cut, "max_length": most_tokens}}
        try:
            is_whole = self.main.suffix == ".json"
            saved = folders.read_json(self.main) if is_whole else self._word_pieces()
            tokenizer: Any = Tokenizer.from_str(json.dumps(saved | limits))
            return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        except Exception as error:  # Its errors share no narrower class.
            raise RunnerError(f"can't read the tokenizer {self.main}: {error}") from error

    def pad_id(self, tokenizer: Any) -> int:
        names = (self._special("pad"), "<pad>")
        return next((found for name in names if (found := tokenizer.token_to_id(name))), 0)

    def _special(self, kind: str) -> str:
        token = self._setting(f"{kind}_token", None) or _SPECIAL[kind]
        return str(token["content"] if isinstance(token, dict) else token)

    def _setting(self, key: str, default: Any) -> Any:
        return folders.read_json(self.settings).get(key, default) if self.settings else default

    def _word_pieces(self) -> dict[str, Any]:
        """What `transformers` would save for a BERT that has only its vocabulary."""
        words = self.main.read_text(encoding="utf-8-sig").removesuffix("\n").split("\n")
        ids = {word: number for number, word in enumerate(words)}
        unknown, first, last = map(self._special, ("unk", "cls", "sep"))
        plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        specials = [word for word in map(self._special, _SPECIAL) if word in ids]
        if missing := {unknown, first, last}.difference(specials):
            raise ValueError(f"it has no {min(missing)}, so it is not BERT's")
        return {
            "version": "1.0",
            "added_tokens": [
                {"id": ids[word], "content": word, "special": True, **plain} for word in specials
            ],
            "normalizer": {
                "type": "BertNormalizer",
                "clean_text": True,
                "handle_chinese_chars": self._setting("tokenize_chinese_chars", True),
                "strip_accents": self._setting("strip_accents", None),
                "lowercase": self._setting("do_lower_case", True),
            },
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": {
                "type": "BertProcessing",
                "cls": [first, ids[first]],
                "sep": [last, ids[last]],
            },
            "model": {
                "type": "WordPiece",
                "unk_token": unknown,
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
                "vocab": ids,
            },
        }


def find(model: Model, cache: Cache) -> TokenizerFiles | None:
    """The one that `model.tokenizer` names, or else the model's own, if it has one."""
    holder = _named(model.tokenizer) if model.tokenizer else model
    if holder is not model and holder.path and Path(holder.path).is_file():
        main: Path | None = Path(holder.path)
    else:
        main = folders.beside(holder, _WHOLE, cache) or folders.beside(holder, _VOCABULARY, cache)
    if main is None and model.tokenizer:
        cure = "AutoTokenizer's save_pretrained writes one."
        raise SettingError("model.tokenizer", f"is {model.tokenizer}, which has no {WANTED}", cure)
    return TokenizerFiles(main, folders.beside(holder, _SETTINGS, cache)) if main else None


def _named(word: str) -> Model:
    """Planning has made it a full path if there is such a file."""
    if word.startswith("/") and Path(word).exists():
        return Model(word, path=word)
    if re.fullmatch(r"hf:.+|[\w-][\w.-]*/[\w.-]+", word) and not word.endswith((".json", ".txt")):
        return Model(word, hub=word.removeprefix("hf:"))
    cure = "Give a file, a folder, or a hub id such as hf:OWNER/NAME."
    raise SettingError("model.tokenizer", f"is {word}, which does not exist", cure)
