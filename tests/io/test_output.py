import json
import os

import numpy as np
import pytest

import proxframe as pf
from proxframe.io.output import check_writable, plain, replacing, write_table


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError("disk full")])
def test_a_failed_write_leaves_the_old_file_whole(tmp_path, failure):
    def write():
        with replacing(tmp_path / "m") as stream:
            stream.write(b"new")
            raise failure

    (tmp_path / "m").write_text("old")
    with pytest.raises((KeyboardInterrupt, pf.InputError)):
        write()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("m", "old")]


def test_links_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    with replacing(link) as stream:
        stream.write(b"new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_check_writable_leaves_nothing_behind(tmp_path):
    check_writable(tmp_path / "m")
    assert not os.listdir(tmp_path)
    for path in (tmp_path, tmp_path / "absent" / "m"):
        with pytest.raises(pf.InputError, match="cannot write"):
            check_writable(path)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_table(tmp_path / "t.csv", {"=name": ["=1+1", "@x", "-1", "-a", "a,b"], "value": np.arange(5) - 0.5})
    expected = ["'=name,value", "'=1+1,-0.5", "'@x,0.5", "-1,1.5", "'-a,2.5", '"a,b",3.5']
    assert (tmp_path / "t.csv").read_text().splitlines() == expected


def test_numbers_that_json_lacks_are_null():
    document = {"a": np.array([[1, np.inf]]), "b": float("nan"), "c": np.float64(2), "d": np.bool_(True)}
    assert json.dumps(plain(document)) == '{"a": [[1.0, null]], "b": null, "c": 2.0, "d": true}'
