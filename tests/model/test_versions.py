import pytest

from nextcart.errors import InputError
from nextcart.model.versions import kept_versions, put_in_use, roll_back, version_in_use
from nextcart.storage import Location

A, B, C, D = (f"2024010{day}-000000-000" for day in range(1, 5))


@pytest.fixture
def run(tmp_path):
    return Location.of(tmp_path)


def publish(run, *versions, keep=5):
    for version in versions:
        for name in ("metrics.json", "model.json"):
            (run / "models" / version / name).write_json(version)
        put_in_use(run, version, keep)


def back(run, to=None):
    return roll_back(run, to, verify=Location.exists)[1]


def test_rollback_skips_a_model_that_was_itself_rolled_back(run):
    publish(run, A, B)
    assert back(run) == version_in_use(run) == (run / "metrics.json").read_json() == A
    publish(run, C)
    assert back(run) == A
    with pytest.raises(InputError, match="no earlier model"):
        back(run)
    assert back(run, to=B) == version_in_use(run) == B


def test_pruning_spares_the_model_just_replaced_and_other_peoples_folders(run):
    publish(run, A, B)
    back(run)
    (run / "models" / C / "index").write_bytes(b"what a killed run left")
    (run / "models" / "my copy" / "model.json").write_json({})
    publish(run, D, keep=2)
    assert [folder.name for folder in (run / "models").children()] == [A, D, "my copy"]


def test_a_run_folder_of_the_first_formats_can_be_rolled_back(run):
    publish(run, A, B, C)
    (run / "current.json").write_json({"model": C})
    assert (back(run), back(run), kept_versions(run)) == (B, A, [A, B, C])
