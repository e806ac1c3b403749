"""What a reader tells the user about all that it converted, assumed or left out."""

from collections import Counter
from typing import SupportsInt

from wxlens.data.errors import count


class Notes:
    """Sentences in order of first mention. A thousand like files give each sentence once, counts summed."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()

    def add(self, sentence: str) -> None:
        self._counts[sentence, ""] += 1

    def tally(self, sentence: str, number: SupportsInt, noun: str) -> None:
        """`{}` in the sentence stands for the count and its noun. A count of zero says nothing."""
        if number:
            self._counts[sentence, noun] += int(number)

    def sentences(self) -> tuple[str, ...]:
        return tuple(
            sentence.replace("{}", count(number, noun), 1) if noun else sentence
            for (sentence, noun), number in self._counts.items()
        )
