import pytest

from jaxcade.networks.files.atomic import replacing


def test_an_error_without_a_number_keeps_its_message(tmp_path):
    with pytest.raises(OSError, match="the encoder gave up"), replacing(tmp_path / "file"):
        raise OSError("the encoder gave up")
