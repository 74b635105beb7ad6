"""What a job's devices did, over all of its runs."""

from hetd import _native
from hetd._results import Path, parse, to_path


class Journal:
    """Give it to a `Job` or to `simulate`. It is what --trace, --timeline and --explain use.

    `trace` keeps a span for every task and copy, and `explain` asks each run for its choices.
    """

    def __init__(self, *, trace: bool = False, explain: bool = False) -> None:
        self._journal = _native.Journal(trace, explain)

    @property
    def seconds_by_device(self) -> dict[str, dict[str, float]]:
        """For each device, its "busy", "transfer" and "idle" time."""
        return dict(parse(self._journal.report())["seconds_by_device"])

    @property
    def explanation(self) -> list[str]:
        return list(parse(self._journal.report())["explanation"])

    @property
    def warnings(self) -> list[str]:
        """Those of all the runs, and one if the trace is full and lacks the last tasks."""
        return list(parse(self._journal.report())["warnings"])

    def write_trace(self, path: Path, title: str = "hetd") -> None:
        """In Chrome's trace format, which Perfetto opens."""
        self._journal.write(to_path(path), title, False)

    def write_timeline(self, path: Path, title: str = "hetd") -> None:
        """As an SVG picture."""
        self._journal.write(to_path(path), title, True)
