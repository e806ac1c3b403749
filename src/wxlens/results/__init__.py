"""The result store, its formats, and intervals."""

from wxlens.results.folder import check_folder, stored_run
from wxlens.results.store import Results

__all__ = ["Results", "check_folder", "stored_run"]
