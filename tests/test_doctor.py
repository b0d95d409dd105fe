from tests.conftest import nextcart


def test_this_machine_is_healthy(spark):
    finished = nextcart("doctor")
    assert (finished.status, "FAILED" in finished.out) == (0, False), finished.out


def test_each_fault_comes_with_its_cure(tmp_path, monkeypatch):
    (tmp_path / "limit").write_text(str(2**30))
    monkeypatch.setattr("nextcart.doctor.CONTAINER_LIMIT", tmp_path / "limit")
    monkeypatch.setattr("nextcart.doctor.PYTHONS", ())
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    monkeypatch.setenv("NEXTCART_JARS", str(tmp_path))
    finished = nextcart("doctor")
    assert (finished.status, finished.out.count("FAILED")) == (1, 4)
    for cure in (
        "under Python 3.11",
        "Install it with",
        f"nextcart jars {tmp_path}",
        "Give the machine or container more",
    ):
        assert cure in finished.out
