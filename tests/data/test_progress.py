from PIL import Image

from anne.runtime import progress
from tests.helpers import read_samples


def test_checking_a_folder_shows_progress_only_when_asked(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    for number in range(70):
        Image.new("L", (2, 2)).save(tmp_path / f"{number}.png")
    read_samples(tmp_path)
    assert capsys.readouterr().err == ""
    with progress.showing():
        read_samples(tmp_path)
    assert "Checking images: 64 of 70" in capsys.readouterr().err
