import pytest
from pyarrow import fs

from nextcart.errors import InputError
from nextcart.locking import locked
from nextcart.storage import Location


@pytest.fixture
def store(tmp_path, monkeypatch):
    """A folder that is not known to be on a disk."""
    monkeypatch.setattr("nextcart.locking.BEAT_SECONDS", 0.05)
    return Location("store://shop", fs.SubTreeFileSystem(str(tmp_path.parent), fs.LocalFileSystem()), tmp_path.name)


def test_a_live_lease_is_refused_and_a_released_one_is_gone(store):
    with locked(store) as confirm:
        with pytest.raises(InputError, match="Another run"), locked(store):
            pass
        confirm()
    assert not store.children()


def test_a_dead_runs_lease_is_taken_over(store):
    (store / ".lease").write_bytes(b"a run that was killed")
    with locked(store):
        assert b"killed" not in (store / ".lease").read_bytes()


def test_a_run_that_lost_its_lease_hears_of_it_and_leaves_it(store, monkeypatch):
    monkeypatch.setattr("nextcart.locking.Lease._beat", lambda *_: None)  # It stalls.
    with locked(store) as confirm:
        (store / ".lease").write_bytes(b"another run")
        with pytest.raises(InputError, match="Another run"):
            confirm()
    assert (store / ".lease").read_bytes() == b"another run"


def test_a_url_with_a_password_is_refused_without_repeating_it():
    with pytest.raises(InputError, match="may not hold a password") as refusal:
        Location.of("s3a://key:hunter2@shop/events")
    assert "hunter2" not in str(refusal.value)
