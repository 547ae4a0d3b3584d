"""Nothing that metaopt did not write is replaced or deleted, and what it writes reaches the disk."""

import os

import pytest

from metaopt import InputError
from metaopt.files.atomic import replacing
from metaopt.files.folder import RECORD, updating
from metaopt.files.lock import locked
from metaopt.files.storage import write_text


def write(folder, files, replaces=()):
    with updating(folder, replaces) as scratch:
        for name, text in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_our_files_are_replaced_and_only_our_stale_ones_deleted(tmp_path):
    write(tmp_path, {"a b.txt": "1", "old/x": "1", "parts/stale": "1", "parts/edited": "1", "other": "1"})
    (tmp_path / "parts/edited").write_text("mine")
    (tmp_path / "parts/added").write_text("mine")
    write(tmp_path, {"a b.txt": "2"}, replaces=("parts/", "old/"))
    assert contents(tmp_path) == {"a b.txt": "2", "parts/edited": "mine", "parts/added": "mine", "other": "1"}
    assert not (tmp_path / "old").exists()


@pytest.mark.parametrize(("name", "why"), [("edited", "was changed after"), ("new", "was not written by")])
def test_a_users_file_in_the_way_stops_the_whole_update(tmp_path, name, why):
    write(tmp_path, {"a": "1", "edited": "1"})
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name} {why}"):
        write(tmp_path, {"a": "2", name: "2"})
    assert contents(tmp_path) == before


def test_a_link_is_the_users_even_if_it_leads_to_our_content(tmp_path):
    write(tmp_path, {"a": "1"})
    (tmp_path / "a").rename(tmp_path / "b")
    (tmp_path / "a").symlink_to("b")
    with pytest.raises(InputError):
        write_text(tmp_path / "a", "2")


def test_a_kill_before_the_move_or_a_torn_record_disowns_nothing(tmp_path, monkeypatch):
    write_text(tmp_path / "a", "1")
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr("pathlib.Path.replace", None)
        write_text(tmp_path / "a", "2")
    with (tmp_path / RECORD).open("a") as record:
        record.write("0123")
    for text in "34":
        write_text(tmp_path / "a", text)
    assert contents(tmp_path) == {"a": "4"}


def test_a_file_is_synced_before_it_is_moved_and_its_folder_after(tmp_path, monkeypatch):
    target, synced = tmp_path / "a", []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, target.exists())))

    def plainly(path, text, **how):
        with replacing(path, **how) as scratch:
            scratch.write_text(text)

    for save in write_text, plainly:
        save(target, "1")
        assert (target.stat().st_ino, False) in synced and synced[-1] == (tmp_path.stat().st_ino, True)
        target.unlink()
        synced.clear()
    plainly(target, "1", durable=False)
    assert not synced


def test_a_locked_folder_is_refused_to_one_who_will_not_wait(tmp_path):
    with locked(tmp_path), pytest.raises(InputError, match="another command is using"), locked(tmp_path, wait=False):
        pass
    with locked(tmp_path, wait=False):
        pass
