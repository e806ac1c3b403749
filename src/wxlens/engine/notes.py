"""All that a run converts, assumes or leaves out."""

from collections.abc import Iterator

from wxlens.data.errors import listing


class Notes:
    """A remark that holds for several variables is kept once."""

    def __init__(self) -> None:
        self._variables: dict[tuple[str, str], dict[str, None]] = {}

    def add(self, about: str, variable: str | None, *remarks: str) -> None:
        for remark in remarks:
            self._variables.setdefault((about, remark), {}).update({variable: None} if variable else {})

    def __iter__(self) -> Iterator[str]:
        for (about, remark), variables in self._variables.items():
            subject = f"{about} ({listing(variables, 8)})" if about and variables else about or ", ".join(variables)
            yield f"{subject}{': ' if subject else ''}{remark.rstrip('.')}."
