import pytest

from tests.servers import running_server


@pytest.fixture(scope="session")
def shouting_address():
    with running_server("--model", "tests.client.catalogues.shouting:Shouting") as server:
        yield server.address


@pytest.fixture
def shout(command, shouting_address, tmp_path, monkeypatch):
    """Translates a text as a file with this name, into `out`."""
    monkeypatch.chdir(tmp_path)

    def run(name, text, *flags, code=0):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        ran = command("translate", "-i", name, "-o", "out", "--server", shouting_address, *flags)
        assert ran.code == code, ran.err
        return ran._replace(out="" if code else (tmp_path / "out").read_bytes().decode())

    return run
