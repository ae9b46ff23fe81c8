from array import array

def space_out(text: str, classes: bytes, /) -> str: ...
def count(
    candidates: list[str],
    references: list[str],
    counts: list[int],
    order: int,
    by_character: bool,
    /,
) -> tuple[bytearray, bytearray]: ...
def count_edits(candidate: array[int], reference: array[int], /) -> tuple[int, int]: ...
