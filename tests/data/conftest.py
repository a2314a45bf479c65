import pytest

from faultbench.data.load import load_dataset
from faultbench.data.spec import DatasetSpec


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load(write):
    """Load text or bytes as a file, with the given keys of the dataset block."""
    return lambda content, **keys: load_dataset(DatasetSpec(path=write(content), **keys))
