"""Damaged files are noticed, and an output appears whole or not at all."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import anne
from anne.runs.checkpoint import read_checkpoint
from tests.storage.support import clusters, command

FEATURES, LABELS = clusters()


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    np.save(folder / "x.npy", FEATURES)
    pd.DataFrame({"id": range(48), "label": LABELS}).to_csv(folder / "y.csv", index=False)
    given = {"labels": folder / "y.csv", "progress": False}
    anne.train(folder / "x.npy", out=folder / "run", epochs=1, method="ce", **given)
    anne.audit(folder / "x.npy", out=folder / "audit", **given)
    return folder


@pytest.fixture(autouse=True)
def here(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "here"))


def killing_at(step, patch):
    """Stops before that rename or removal, and lets no later one tidy up."""
    steps = itertools.count()

    def counted(real):
        def act(*given, **options):
            if next(steps) >= step:
                raise Killed
            return real(*given, **options)

        return act

    for name in ("replace", "rename", "unlink"):
        patch.setattr(Path, name, counted(getattr(Path, name)))


def visible(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*") if path.is_file()}


def test_a_changed_byte_of_a_model_is_refused_or_changes_nothing():
    sound = (path := Path("run/model.safetensors")).read_bytes()
    expected, refused = anne.load("run").predict_proba(FEATURES), 0
    header = 8 + int.from_bytes(sound[:8], "little")
    places = [*range(0, header, header // 60), *range(header, len(sound), len(sound) // 20)]
    for at in places:
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :])
        try:
            pd.testing.assert_frame_equal(anne.load("run").predict_proba(FEATURES), expected)
        except anne.InputError as error:
            refused += "model.safetensors" in str(error)
    assert refused >= len(places) - 2


def test_a_changed_checkpoint_is_not_resumed_from():
    path = Path("run/checkpoint.safetensors")
    assert read_checkpoint(path)
    path.write_bytes(path.read_bytes()[:-5] + b"wrong")
    assert read_checkpoint(path) is None


@pytest.mark.parametrize(
    ("line", "last"),
    [
        ("predict run x.npy --out new/p.csv", "p.csv"),
        ("embed x.npy --out new/x.npy", "x.npy"),
        ("apply y.csv audit/findings.csv --min-probability 0.9 --out new/y.csv", "y.csv"),
        ("export audit --to label-studio --count 3 --out new", "tasks.json"),
    ],
)
def test_a_killed_command_leaves_its_whole_output_or_can_be_run_again(line, last, monkeypatch):
    command(line)
    whole = visible("new")
    for step in range(3):
        shutil.rmtree("new")
        with monkeypatch.context() as patch:
            killing_at(step, patch)
            try:
                command(line)
            except Killed:
                assert visible("new").items() <= whole.items()
        if last not in visible("new"):
            command(line)
        assert visible("new") == whole


def test_a_full_disk_leaves_no_half_table(monkeypatch):
    def write_half(table, path):
        path.write_text("id,label\n0,")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("anne.data.tables.writing.write_table", write_half)
    assert "No space left" in command("predict run x.npy --out new/p.csv", status=1)
    assert not list(Path("new").iterdir())


def test_an_audit_killed_at_any_step_is_the_old_one_or_the_new(monkeypatch):
    new = anne.audit(FEATURES[:30], LABELS[:30], out="new", progress=False)
    either, outcomes = [visible("audit"), visible("new")], []
    for step in itertools.count():
        folder = shutil.copytree("audit", f"killed{step}")
        with monkeypatch.context() as patch:
            killing_at(step, patch)
            try:
                new.save(folder)
                break
            except Killed:
                assert any(visible(folder).items() <= each.items() for each in either)
        outcomes.append(len(anne.Audit.load(folder).findings))
        assert visible(folder) in either
        new.save(folder)
    assert outcomes[0] == 48 and set(outcomes[1:]) == {30} and len(outcomes) > 10


def test_a_file_edited_after_the_kill_is_not_overwritten(monkeypatch):
    audit = anne.Audit.load("audit")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        killing_at(1, patch)
        audit.save("audit")
    Path("audit/findings.csv").write_text("mine")
    with pytest.raises(anne.InputError, match=r"findings\.csv was edited"):
        audit.save("audit")
    assert Path("audit/findings.csv").read_text() == "mine"
