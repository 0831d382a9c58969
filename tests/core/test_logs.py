import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.core import logs


@pytest.fixture
def logged(tmp_path):
    def write(stdout=b"", stderr=b"", order=None):
        (tmp_path / "stdout.log").write_bytes(stdout)
        (tmp_path / "stderr.log").write_bytes(stderr)
        if order is not None:
            (tmp_path / logs.ORDER_FILE).write_bytes(order)
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        (b"a\n\n  b", ["a", "  b"]),
        (b"10%\r20%\r\ndone\r\n", ["10%", "20%", "done"]),
        (b"\x1b[1;32mloss\x1b(B\x1b[m: \x1b[2K1e-3\n", ["loss: 1e-3"]),
        (b"\x1b]0;title\x07see \x1b]8;;file:///a\x1b\\this\n", ["see this"]),
        (b"caf\xe9 \xc3\xa9 \xc3", ["caf\ufffd é \ufffd"]),
        (b"[1,0]<stdout>:loss: 3\n", ["loss: 3"]),
        (b"100%|##| [01:10<00:00][1,12]<stderr>:\n", ["100%|##| [01:10<00:00]"]),
        (b"loss:[1,0]<stdout>: 3\n", ["loss: 3"]),
        (b"[1,0]<stdout>: loss: 3\n", ["loss: 3"]),
        (b"[prterun-node-1.lan-42@1,3][node-1:77]<stderr>: loss: 3\n", ["loss: 3"]),
        (b"shape [1,0] <stdout>\n", ["shape [1,0] <stdout>"]),
    ],
)
def test_lines_are_plain_however_they_were_printed(logged, raw, clean):
    assert list(logs.lines(logged(raw))) == clean


def test_nothing_is_broken_where_one_read_ends_and_the_next_begins(logged):
    raw = "[1,0]<stdout>:\x1b[32mdébit\x1b[0m 1\r\n".encode()
    assert len(raw) % 2, "an odd length puts a boundary at every offset in the line"
    assert list(logs.lines(logged(raw * 70_000))) == ["débit 1"] * 70_000


def test_the_streams_interleave_and_an_interrupted_line_stays_whole(logged):
    folder = logged(b"two\nfour\n", b"one\nthree\nfive", order=b"0\n4\n6\n6\n3\n")
    assert list(logs.lines(folder)) == ["one", "two", "three", "four", "five"]


@pytest.mark.parametrize("order", [None, b"", b"\0\0\0", b"999\n"])
def test_without_a_usable_order_stdout_comes_first(logged, order):
    assert list(logs.lines(logged(b"a\nb", b"c\n", order))) == ["a", "b", "c"]


def test_a_job_that_never_started_printed_nothing(tmp_path):
    assert list(logs.lines(tmp_path)) == []
    assert logs.search(tmp_path, [".*"]) == {}
    assert logs.last_line(tmp_path) is None


def test_search_gives_each_patterns_first_group_or_line(logged):
    folder = logged(b"loss: 2\nloss: 1\n", b"CUDA out of memory.\n")
    patterns = [r"^loss: (\d)$", "out of memory", r"2\s+loss", "(x)?CUDA", "absent"]
    assert logs.search(folder, patterns) == {
        r"^loss: (\d)$": "2",
        "out of memory": "CUDA out of memory.",
        "(x)?CUDA": "CUDA out of memory.",
    }


def test_a_figure_at_the_end_of_an_endless_line_is_found_in_little_memory(logged):
    folder = logged(b"." * ((64 << 20) - 14) + b"throughput: 1234.5")
    tracemalloc.start()
    try:
        found = logs.search(folder, [r"throughput: (\S+)"])
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert list(found.values()) == ["1234.5"]
    assert peak_bytes < 4 << 20
    assert sum(map(len, logs.lines(folder))) == (64 << 20) + 4


@pytest.mark.parametrize(
    ("stdout", "stderr", "last"),
    [
        (b"out\n", b"first\n\x1b[31m  Error:\tbad\x07\x1b[0m\n-----\n\n", "Error: bad"),
        (b"one\ntwo", b" \n[1,0]<stderr>:\n", "two"),
        (b"", b"x" * 1_000_000, "x" * 497 + "..."),
    ],
    ids=["stderr first", "else stdout", "capped"],
)
def test_the_last_line_is_one_that_says_something(logged, stdout, stderr, last):
    assert logs.last_line(logged(stdout, stderr)) == last


WORDS = st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="["), min_size=1)


@given(st.lists(st.tuples(st.integers(0, 1), WORDS), max_size=20), st.data())
def test_lines_come_back_whole_and_in_order_wherever_the_writes_cut_them(printed, data):
    streams, turns = [b"", b""], [0]
    for stream, line in printed:
        whole = f"\x1b[31m{line}\x1b[0m\n".encode()
        cut = data.draw(st.integers(0, len(whole)))
        streams[stream] += whole
        turns += [] if (len(turns) - 1) % 2 == stream else [0]
        turns[-1] += cut
        turns += [0, len(whole) - cut]  # With an empty turn of the other stream in between.
    for name, content in zip(logs.STREAM_FILES, streams, strict=True):
        Path(name).write_bytes(content)
    Path(logs.ORDER_FILE).write_text("".join(f"{size}\n" for size in turns))
    assert list(logs.lines(Path())) == [line for _, line in printed]


def test_a_tail_keeps_only_the_last_drawing_of_a_progress_bar():
    Path("stdout.log").write_text("first\nsecond\n10%\r50%\r99%\nboom\n")
    assert logs.tail(Path(), 3) == ["second", "99%", "boom"]
