"""Lets a language model's segments skip the part of their prompts that another has read."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence

_START = -1  # in place of a slot, before a prompt's first token


class PromptTree:
    """A trie with a slot for each token. A slot that has lost its last user stays until it is
    evicted, so that a later prompt may find it."""

    def __init__(self) -> None:
        self._children: dict[tuple[int, Hashable], int] = {}  # by the slot before, and the token
        self._keys: dict[int, tuple[int, Hashable]] = {}  # the reverse
        self._users: dict[int, int] = {}  # of each slot that has any
        self._paths: dict[int, list[int]] = {}  # by the user's root
        # The longest unused comes first, and a slot always comes before its parent.
        self._unused: OrderedDict[int, None] = OrderedDict()
        self._uses = 0

    @property
    def saved(self) -> int:
        """The further slots that the users would need if each had its own."""
        return self._uses - len(self._users)

    @property
    def unused(self) -> int:
        return len(self._unused)

    def in_use(self, prompt: Sequence[Hashable]) -> int:
        """How many of its first tokens have a user."""
        return sum(slot in self._users for slot in self._walk([], prompt))

    def next_key(self, root: int, token: Hashable) -> tuple[int, Hashable]:
        """The same for all users who would add this token at the same place."""
        path = self._paths.get(root)
        return path[-1] if path else _START, token

    def follow(self, root: int, prompt: Sequence[Hashable]) -> list[int]:
        """Makes the root a user of as much of its prompt as is here. Returns those slots."""
        path = self._paths.setdefault(root, [])
        for slot in list(self._walk(path, prompt)):
            self._use(path, slot)
        return path

    def add(self, root: int, tokens: Sequence[Hashable], slots: Sequence[int]) -> None:
        """New tokens, after those that the root uses."""
        for token, slot in zip(tokens, slots, strict=True):
            self._keys[slot] = key = self.next_key(root, token)
            self._children[key] = slot
            self._use(self._paths[root], slot)

    def release(self, root: int) -> None:
        for slot in reversed(self._paths.pop(root, [])):
            self._uses -= 1
            self._users[slot] -= 1
            if not self._users[slot]:
                del self._users[slot]
                self._unused[slot] = None

    def evict(self, most: int) -> list[int]:
        """Forgets unused slots, and returns them."""
        slots = [self._unused.popitem(last=False)[0] for _ in range(min(most, self.unused))]
        for slot in slots:
            del self._children[self._keys.pop(slot)]
        return slots

    def _walk(self, path: list[int], prompt: Sequence[Hashable]) -> Iterator[int]:
        slot = path[-1] if path else _START
        for at in range(len(path), len(prompt)):
            if (slot := self._children.get((slot, prompt[at]), _START)) == _START:
                return
            yield slot

    def _use(self, path: list[int], slot: int) -> None:
        path.append(slot)
        self._uses += 1
        self._users[slot] = self._users.get(slot, 0) + 1
        self._unused.pop(slot, None)
