import struct

import pytest
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

from jaxcade.experiments.run.events import Events


def test_games_are_records_that_tensorboard_accepts(tmp_path):
    games = [(0, 0.0, -21.0, 1), (127, 1.5, 0.25, 500), (128, 2.0, 1e6, 27_000), (2**40 + 3, 9.0, 7.0, 3)]
    events = Events(tmp_path, 0)
    events.add_games(games)
    events.close()
    data, found = next(tmp_path.iterdir()).read_bytes(), []
    while data:
        size, checksum = struct.unpack("<QI", data[:12])
        record = data[12 : 12 + size]
        assert checksum == masked_crc32c(data[:8])
        assert data[12 + size : 16 + size] == struct.pack("<I", masked_crc32c(record))
        found.append(Event.FromString(record))
        data = data[16 + size :]
    for event, (step, seconds, score, length) in zip(found[2:], games, strict=True):
        assert (event.step, event.wall_time - found[0].wall_time) == (step, pytest.approx(seconds, abs=1e-3))
        values = {each.tag: each.simple_value for each in event.summary.value}
        assert values == {"episode/score": score, "episode/length": length}
