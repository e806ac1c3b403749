"""A column of names. pandas' Categorical checks its names at every step, which takes as long as reading the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True)
class Labels:
    codes: NDArray[np.signedinteger[Any]]
    """Positions in `names`, and -1 where there is none."""
    names: pd.Index
    """Distinct texts, in no order."""

    @classmethod
    def of(cls, texts: Any) -> "Labels":
        codes, names = pd.factorize(pd.Index(texts, dtype="string"))
        return cls(codes.astype(np.int32), names)

    @classmethod
    def same(cls, name: str | None, size: int) -> "Labels":
        return cls(np.full(size, 0 if name else -1, np.int8), pd.Index([name] if name else [], dtype="string"))

    @classmethod
    def joined(cls, parts: Sequence["Labels"]) -> "Labels":
        together = cls.of(parts[0].names.append([part.names for part in parts[1:]]))
        own = np.split(together.codes, np.cumsum([len(part.names) for part in parts[:-1]]))
        codes = [np.append(each, np.int32(-1))[part.codes] for each, part in zip(own, parts, strict=True)]
        return cls(np.concatenate(codes), together.names)

    def __getitem__(self, rows: Any) -> "Labels":
        return Labels(self.codes[rows], self.names)

    def categorical(self) -> pd.Categorical:
        """With the names that occur, sorted."""
        occurs = np.zeros(len(self.names) + 1, bool)
        occurs[self.codes] = True
        names = self.names.astype(str)
        return pd.Categorical.from_codes(self.codes, names).set_categories(names[occurs[:-1]].sort_values())
