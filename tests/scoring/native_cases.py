"""Checks the extension against its Python twin. As a script, it checks the build at argv[1]."""

import importlib.util
import random
import sys
from array import array

from livebeam_server.scoring.ngrams import count_in_python
from livebeam_server.scoring.shifts import count_edits_in_python
from livebeam_server.scoring.tokenizers import space_out_in_python

ALPHABETS = ["ab ", "a.1-$ \n", "aé\xa0\x85 ", "a中\u3000\0\ud800 ", "a😀\U0010ffff ", " "]
# Around the sizes at which a table doubles.
LENGTHS = [0, 0, 1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33, 64, 65, 300]
BAD_COUNTS = [
    (["a"], ["a"], [2], 4),
    (["a"], ["a"], [0], 4),
    (["a"], ["a"], [-1], 4),
    (["a"], ["a"], [2**70], 4),
    (["a"], ["a"], ["1"], 4),
    (["a"], ["a"], [], 4),
    (["a", "b"], ["a"], [1, 1], 4),
    (["a"], [None], [1], 4),
    ([b"a"], ["a"], [1], 4),
    (["a"], ["a"], [1], -1),
    (["a"], ["a"], [1], 2**30),
]


def check(native) -> None:
    generator = random.Random(6)

    def text(alphabet):
        return "".join(generator.choices(alphabet, k=generator.choice(LENGTHS)))

    for _ in range(300):
        alphabet = generator.choice(ALPHABETS)
        counts = [generator.randint(1, 4) for _ in range(generator.randrange(4))]
        candidates = [text(alphabet) for _ in counts]
        references = [text(alphabet) for _ in range(sum(counts))]
        job = candidates, references, counts, generator.randrange(9), generator.random() < 0.5
        assert native.count(*job) == count_in_python(*job), ascii(job)
        classes = bytes(generator.choices(range(5), k=generator.choice([0, 46, 47, 128, 256])))
        for sample in references:
            assert native.space_out(sample, classes) == space_out_in_python(sample, classes)

    distinct = " ".join(map(chr, range(0x4E00, 0x5E00)))  # the most words that a length allows
    for by_character in (False, True):
        job = [distinct], [distinct[::-1], distinct], [2], 3, by_character
        assert native.count(*job) == count_in_python(*job)

    # The longer pairs leave the band, and some widen it.
    sizes = [(n % 9, n // 9) for n in range(81)] + [(1, 50), (1, 51), (2, 101), (3, 400), (70, 4)]
    for sizes_of_pair in [*sizes, (16, 16), (30, 8), (5, 60)]:
        pair = [array("i", generator.choices(range(5), k=size)) for size in sizes_of_pair]
        assert native.count_edits(*pair) == count_edits_in_python(*pair), pair

    for arguments in BAD_COUNTS:
        try:
            native.count(*arguments, False)
        except (TypeError, ValueError, OverflowError):
            continue
        raise AssertionError(f"accepted {arguments}")


if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location("sanitized._ngrams", sys.argv[1])
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    check(module)
