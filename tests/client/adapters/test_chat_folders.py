"""Which folders `folder_of` lets a chat work in."""

import pytest

from runwire import RunInfo, TurnFailed, folder_of


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("code/app", "code-private", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "code/file").touch()
    (tmp_path / "code/out").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "code/loop").symlink_to("loop")
    (tmp_path / "code/out-after-a-loop").symlink_to("loop/../out")
    (tmp_path / "shortcut").symlink_to(tmp_path / "code")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path / "code")
    return tmp_path


def naming(folder):
    return RunInfo("default", "chat", "key", {"folder": folder})


def refusal(run, within=("~/code",)):
    with pytest.raises(TurnFailed) as failed:
        folder_of(run, within=within)
    return str(failed.value)


@pytest.mark.parametrize("within", [["~/code"], ["~/missing", "~/shortcut"], ["."], "~/code"])
def test_a_folder_at_or_below_an_allowed_one_is_given_resolved(home, within):
    assert folder_of(naming(f"{home}/code"), within=within) == home / "code"
    for named in ("~/code/app/", "~/shortcut/app", "~/elsewhere/../code/app", "~/missing/../code/app"):
        assert folder_of(naming(named), within=within) == home / "code/app"


@pytest.mark.parametrize(
    "named",
    [
        *("~", "~/elsewhere", "~/missing", "~/code-private", "~/code/../elsewhere", "~/code/out"),
        *("~/code/loop", "~/code/loop/../out", "~/code/loop/../out-after-a-loop"),
        *("~/code/missing", "~/code/file", "~/code/app\0", "~/code/\ud800", "~/code/" + "x" * 300),
    ],
    ids=lambda named: ascii(named[:40]),
)
def test_every_other_path_is_refused_in_the_same_words(home, named):
    assert refusal(naming(named)).endswith(f"{named!r}, does not exist or is not allowed. Choose another.")


@pytest.mark.parametrize("named", ["", ".", "app", "~root"])
def test_a_path_that_is_not_whole_is_refused(home, named):
    assert "not a whole path" in refusal(naming(named))


@pytest.mark.parametrize(
    "metadata", [None, "folder", ["folder"], {}, {"folder": 1}, {"folder": ["/"]}, {"folder": "/a" * 3000}]
)
def test_metadata_without_a_path_is_refused(metadata):
    assert "has no folder" in refusal(RunInfo("default", "chat", "key", metadata))


@pytest.mark.parametrize("within", [[], [""], "", "~/elsewhere"])
def test_an_empty_or_lone_path_allows_no_more_than_it_names(home, within):
    assert "not allowed" in refusal(naming("~/code"), within)
