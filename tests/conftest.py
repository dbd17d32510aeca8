import pytest

from support import images
from support.product import SHARED


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs ../shared")
    return SHARED


@pytest.fixture(scope="session")
def towns(tmp_path_factory):
    """A closed vocabulary, with a directory for each class in train/ and test/."""
    directory = tmp_path_factory.mktemp("towns")
    images.write_class_directories(directory / "train", images.WORDS, 24, seed=1)
    images.write_class_directories(directory / "test", images.WORDS, 8, seed=2)
    return directory
