from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

import pytest

from runner.execute.supervisor import Supervisor


@pytest.fixture(autouse=True)
def private_locks(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("RUNNER_LOCK_DIR", str(tmp_path / "locks"))


@pytest.fixture
def supervisor() -> Iterator[Supervisor]:
    with Supervisor() as supervisor:
        yield supervisor


@pytest.fixture
def new_folder(tmp_path: Path) -> Callable[[], Path]:
    """Makes an empty folder for one more attempt."""
    numbers = count()

    def make() -> Path:
        (folder := tmp_path / str(next(numbers))).mkdir()
        return folder

    return make


@pytest.fixture
def folder(new_folder: Callable[[], Path]) -> Path:
    return new_folder()
