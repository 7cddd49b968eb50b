import tracemalloc

import pytest

from workers.probe.steps.buffer import Buffer

PIECE = bytes(range(256)) * 256


@pytest.mark.parametrize("pieces", [0, 1, 2, 3, 40])
def test_what_is_written_between_reads_is_read_back(pieces):
    buffer = Buffer(b"start")
    for _ in range(pieces):
        assert buffer.read(1, 2) == b"ta"
        buffer.write(PIECE)
    assert (buffer.size, buffer.read()) == (5 + pieces * len(PIECE), b"start" + PIECE * pieces)
    assert buffer.read(buffer.size) == b""


def test_a_large_buffer_is_not_held_in_memory():
    tracemalloc.start()
    try:
        buffer = Buffer()
        for _ in range(100):
            buffer.write(PIECE)
        ours = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/steps/buffer.py")])
    finally:
        tracemalloc.stop()
    assert buffer.size == 100 * len(PIECE)
    assert sum(trace.size for trace in ours.traces) < len(PIECE)
