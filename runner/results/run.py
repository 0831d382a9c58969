"""A run's results, as the Python API returns them and results.json stores them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from runner.core.result import FORMAT, Provenance, Result

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, kw_only=True)
class Run:
    format: int = FORMAT
    directory: str | None
    """None for a dry run."""
    overrides: tuple[str, ...] = ()
    provenance: Provenance
    exit_status: int
    exit_reason: str | None = None
    jobs: tuple[Result, ...]

    def __iter__(self) -> Iterator[Result]:
        return iter(self.jobs)

    def __len__(self) -> int:
        return len(self.jobs)

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each job, with the columns of results.csv."""
        import pandas

        return pandas.DataFrame(rows(self.jobs))


def rows(results: tuple[Result, ...]) -> list[dict[str, Any]]:
    """Each result as a flat record. All have the same keys, with None for what is absent."""
    params = dict.fromkeys(key for result in results for key in result.params)
    figures = [_figures(result, taken=params) for result in results]
    metrics = dict.fromkeys(key for row in figures for key in row)
    return [
        {
            "id": result.id,
            **params,
            **result.params,
            "status": result.status,
            "verdict": result.verdict,
            **metrics,
            **figure,
            "reason": result.reason,
            "notes": "; ".join(result.notes) or None,
            "directory": result.directory,
        }
        for result, figure in zip(results, figures, strict=True)
    ]


def _figures(result: Result, taken: dict[str, None]) -> dict[str, float | None]:
    figures: dict[str, float | None] = {}
    for name, metric in result.metrics.items():
        if name in taken or name in ("id", "status", "verdict", "reason", "notes", "directory"):
            name = f"metrics.{name}"
        figures[name] = metric.value
        if metric.low is not None:
            figures |= {f"{name}_low": metric.low, f"{name}_high": metric.high}
    return figures
