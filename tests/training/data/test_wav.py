import wave

import numpy as np
import pytest

from oddmote.core.errors import InputError
from oddmote.core.times import SECOND
from oddmote.training.data import DataOptions, load


def write(path, width=2, seconds=3):
    """Two tracks, with peaks at a half and at a quarter of the full scale."""
    tone = np.sin(2 * np.pi * 50 * np.arange(seconds * 2000) / 2000)[:, None] * [0.5, 0.25]
    whole = (np.rint(tone * 2 ** (8 * width - 1)) + 128 * (width == 1)).astype("<i4")
    with wave.open(str(path), "wb") as file:
        file.setparams((2, width, 2000, 0, "NONE", ""))
        file.writeframes(whole.view("u1").reshape(-1, 4)[:, :width].tobytes())
    return str(path)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_a_wav_file_is_a_node_with_times_from_1970(tmp_path, width):
    recording = load([write(tmp_path / "PUMP.WAV", width)])
    track = recording.tracks["node"]
    assert (recording.period, track.times.tolist()) == (SECOND, [0, SECOND, 2 * SECOND])
    peaks = track.values[:, [track.channels.index(f"ch{n} peak") for n in (1, 2)]]
    assert peaks == pytest.approx(np.tile([0.5, 0.25], (3, 1)))
    assert track.units["ch2 envelope 25 Hz"] == "dB"


def test_files_are_nodes_or_follow_one_another(tmp_path):
    files = [write(tmp_path / name) for name in ("a.wav", "b.wav")]
    assert list(load([str(tmp_path)]).tracks) == ["a", "b"]
    joined = load(files, DataOptions(node="pump", period=SECOND // 2))
    assert len(joined.tracks["pump"].times) == 12


@pytest.mark.parametrize(("kept", "words"), [(0, "as a WAV"), (30, "as a WAV"), (444, "shorter")])
def test_a_file_that_is_cut_short_is_refused(tmp_path, kept, words):
    write(path := tmp_path / "a.wav")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=words):
        load([str(path)])
