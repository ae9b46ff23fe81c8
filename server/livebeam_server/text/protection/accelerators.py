"""The mark before a label's shortcut key, as in E&xit and Save _As."""

from collections.abc import Container
from typing import NamedTuple

import regex

from livebeam_server.text.languages.letters import Speller

HIDDEN = "\u2060"  # stands in the mark's place, and is dropped like any invisible character
_LONGEST_LABEL = 100
_MARKED_WORD = regex.compile(
    r"(?<![^\s(\"'“/-])(?P<before>\p{L}*+)(?P<mark>[&_])(?P<after>\p{L}++)"
    r"(?![\w(=;&]|[.:/]\w)"
)
_ENDS_SENTENCE = regex.compile(r"(?r)[^.]\.$")
_ENDING = regex.compile(r"(?r)[\s.…:：?？]*$")


class Accelerator(NamedTuple):
    at: int
    mark: str
    key: str

    def hidden_in(self, label: str) -> str:
        return label[: self.at] + HIDDEN + label[self.at + 1 :]

    def put_into(self, characters: list[str], restored: Container[int]) -> None:
        """Before the same key if the translation has it, but never within a restored stand-in."""
        text = "".join(
            one if len(one) == 1 and at not in restored else "\0"
            for at, one in enumerate(characters)
        )
        for pattern in (rf"(?i)\b{self.key}", rf"(?i){self.key}", "[A-Za-z]", r"\p{Lu}"):
            if found := regex.search(pattern, text):
                characters[found.start()] = self.mark + found[0]
                return
        # Scripts that are not typed a key at a time name the key after the label.
        if (ending := _ENDING.search(text)) and ending.start():
            characters[ending.start() - 1] += f"({self.mark}{self.key.upper()})"


def find_accelerator(label: str, speller: Speller) -> Accelerator | None:
    """Not in prose, nor in such as R&D, Barnes&Noble, _emphasis_ or user_id."""
    if len(label) > _LONGEST_LABEL or not ("&" in label or "_" in label):
        return None
    words = list(_MARKED_WORD.finditer(label))
    if len(words) != 1 or not next(filter(str.isalpha, label)).isupper():
        return None
    (before, mark, after), at = words[0].groups(), words[0].start("mark")
    if mark == "_" and label.count("_") > 1:
        return None
    if (at and _ENDS_SENTENCE.search(label)) or (before and not after.islower()):
        return None
    if before and mark == "_" and not _is_one_word(before, after, speller):
        return None
    return Accelerator(at, mark, after[0])


def _is_one_word(before: str, after: str, speller: Speller) -> bool:
    if before.istitle() and len(before) <= 3:
        return True
    encode = speller.tokenizer.encode_source
    whole, *parts = (len(encode(f" {word}")[0]) for word in (before + after, before, after))
    return whole < min(sum(parts), len(before + after))
