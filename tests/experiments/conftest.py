import sys

import pytest

from experiments.cli import main


@pytest.fixture
def jaxcade(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in an empty folder. Returns its output, or its error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["jaxcade"])

    def run(line, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(*line.split())
        out, err = capsys.readouterr()
        assert stopped.value.code == status, err
        return err if status else out

    return run
