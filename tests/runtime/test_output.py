import json
import os
import pickle
import subprocess
import sys
import threading

import pytest

import gradwalk as gw

ROWS = "x,y\n1,2\n2,5\n3,6\n"
posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes and /dev")


@pytest.fixture
def model():
    return gw.fit([1, 2, 3], [2, 5, 6])


@pytest.mark.parametrize("content", [ROWS, '{"x": [1, 2]}', '{"format": "gradwalk model"}\nmore\n', "\0\xff", " "])
def test_save_replaces_no_other_file(content, model, tmp_path):
    (path := tmp_path / "model.json").write_bytes(content.encode("latin-1"))
    with pytest.raises(ValueError, match="not a gradwalk model"):
        model.save(path)
    assert path.read_bytes() == content.encode("latin-1")


def test_save_replaces_an_empty_file_or_a_model_however_it_is_laid_out(model, tmp_path):
    (path := tmp_path / "model.json").touch()
    model.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True, indent=8))
    gw.fit([1, 2, 3], [3, 6, 9]).save(path)
    assert gw.load(path).weights == pytest.approx([3])


def test_save_respects_a_read_only_file(model, tmp_path):
    model.save(path := tmp_path / "model.json")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        gw.fit([1, 2, 3], [3, 6, 9]).save(path)
    assert gw.load(path).bias == model.bias


def test_a_picture_replaces_only_a_picture(model, tmp_path):
    (path := tmp_path / "rows.svg").write_text(ROWS)
    with pytest.raises(ValueError, match="not an image"):
        gw.plot.save_panels(path, model, [1, 2, 3], [2, 5, 6])
    path.unlink()
    for _ in range(2):
        gw.plot.save_panels(path, model, [1, 2, 3], [2, 5, 6])


@posix
def test_save_writes_through_a_pipe_and_a_link(model, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=model.save, args=[pipe], daemon=True).start()
    assert gw.load(pipe).bias == model.bias
    (link := tmp_path / "link").symlink_to("model.json")
    model.save(link)
    assert link.is_symlink()
    assert gw.load(tmp_path / "model.json").bias == model.bias


@posix
@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1", "link"])
def test_saving_to_standard_output_adds_the_model_alone_to_a_log(name, tmp_path):
    (tmp_path / "rows.csv").write_text(ROWS)
    (tmp_path / "link").symlink_to("/dev/stdout")
    (log := tmp_path / "log").write_text("earlier\n")
    command = [sys.executable, "-m", "gradwalk", "train", "rows.csv", "--log-every", "500", "--save", name]
    with log.open("a") as output:
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, cwd=tmp_path, check=True)
    earlier, _, saved = log.read_text().partition("\n")
    assert (earlier, json.loads(saved)["format"]) == ("earlier", "gradwalk model")
    assert b"RMSE" in done.stderr


def test_a_pickled_model_holds_no_path(tmp_path):
    (path := tmp_path / "private.csv").write_text(ROWS)
    pickled = pickle.dumps(gw.fit(path))
    assert b"private" not in pickled
    assert tmp_path.name.encode() not in pickled
