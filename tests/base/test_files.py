import numpy as np
import pytest

from clinch4d.base import atomic, read_arrays, write_arrays


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "result.txt").write_text("old")

    def fail_half_way():
        with atomic(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_half_way()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_pickles_are_neither_written_nor_read(tmp_path):
    objects = {"a": np.array([{}])}
    with pytest.raises(ValueError, match="pickle"):
        write_arrays(tmp_path / "a.npz", objects)
    np.savez(tmp_path / "b.npz", **objects)
    with pytest.raises(ValueError, match="pickle"):
        read_arrays(tmp_path / "b.npz")
