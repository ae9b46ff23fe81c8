"""Turns the model's output for a protected sentence into what the user is to see."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from livebeam_server.text.annotation import trimmed
from livebeam_server.text.languages.letters import in_capitals
from livebeam_server.text.protection.protect import Protected


class Restorer:
    def __init__(self, protected: Protected, language: str, kept: Sequence[str] = ()) -> None:
        """kept: phrases that keep their letter case, even in a sentence of capitals."""
        self._protected = protected
        self._language = language
        self._kept = kept if protected.capitals else ()
        self._rewrites = bool(
            protected.stand_ins.by_word or protected.capitals or protected.starts_with_capital
        )

    @property
    def changes_starts(self) -> bool:
        """Whether `start` can give anything but its input."""
        return self._rewrites or bool(self._protected.lead)

    @property
    def settles_late(self) -> bool:
        """Whether words that are on show may yet change their case."""
        return bool(self._kept)

    def start(self, output: str) -> str:
        """For an output that may go on. What it gives is the start of what `tokens` will give."""
        protected = self._protected
        if self._rewrites:
            changes = protected.stand_ins.restore(output, whole=False).changes
            output = "".join(self._characters(output, changes)).lstrip()
        return output and protected.lead + output

    def tokens(self, texts: Sequence[str]) -> list[str]:
        """What each token of a whole output adds. A marker that it lacks is put at its end."""
        protected, output = self._protected, "".join(texts)
        changes, met = protected.stand_ins.restore(output, whole=True)
        characters = self._characters(output, changes)
        ends = accumulate(map(len, texts), initial=0)
        restored = trimmed(["".join(characters[start:end]) for start, end in pairwise(ends)])
        filled = [index for index, text in enumerate(restored) if text] or [0]
        lost = [one.original for one in protected.stand_ins.lacking(met) if one.is_marker]
        restored[filled[-1]] = " ".join(filter(None, [restored[filled[-1]], *lost]))
        restored[filled[-1]] += protected.trail
        restored[filled[0]] = protected.lead + restored[filled[0]]
        return restored

    def phrase(self, text: str) -> str:
        """For words that stand by themselves."""
        changes = self._protected.stand_ins.restore(text, whole=True).changes
        return "".join(changes.get(at, character) for at, character in enumerate(text))

    def _characters(self, output: str, changes: dict[int, str]) -> list[str]:
        characters = list(output)
        if self._protected.capitals:
            characters = [in_capitals(character, self._language) for character in output]
            for phrase in self._kept:
                if (at := output.find(phrase)) >= 0:
                    characters[at : at + len(phrase)] = phrase
            stand_ins = self._protected.stand_ins.by_word.values()
            exact = {one.original for one in stand_ins if one.is_marker}
            changes = {
                at: text if text in exact else in_capitals(text, self._language)
                for at, text in changes.items()
            }
        if self._protected.starts_with_capital and output:
            characters[0] = in_capitals(output[0], self._language)
        for at, text in changes.items():
            characters[at] = text
        return characters
