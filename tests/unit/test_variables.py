import os

import pytest

from dera import environment
from dera.launcher import modes
from sdd.errors import BadInput


@pytest.fixture(autouse=True)
def own_environment():
    before = dict(os.environ)
    yield
    os.environ.clear()
    os.environ.update(before)


def test_flags_win_over_the_roots_file(tmp_path):
    (file := tmp_path / ".env").write_text("DERA_SLOTS=8\nDERA_MODE=start\nDERA_PUBLIC_URL=https://a.example\n")
    modes.enter(["auth"], "", None, "", 0)
    read = environment.read(file).str
    assert (read("DERA_SLOTS"), read("DERA_MODE"), read("DERA_PUBLIC_URL")) == ("0", "auth", "https://a.example")


@pytest.mark.parametrize("url", ["hunter2", "mysql://a:hunter2@db/x", "postgres://a:hunter2/x@db/x"])
def test_a_wrong_database_address_is_refused_without_its_password(url):
    os.environ["AN_URL"] = url
    with pytest.raises(BadInput, match="AN_URL is no address") as refusal:
        environment.Variables().database("AN_URL")
    assert "hunter2" not in str(refusal.value)


def test_a_variables_file_may_end_its_line_and_must_exist(tmp_path):
    os.environ["AN_URL_FILE"] = str(file := tmp_path / "url")
    with pytest.raises(BadInput, match="AN_URL_FILE cannot be read"):
        environment.Variables().str("AN_URL", default="")
    file.write_text("ssh://git.example/a.git\n")
    assert environment.Variables().str("AN_URL") == "ssh://git.example/a.git"
