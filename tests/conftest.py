import pytest

from clinch4d.body import default_body
from clinch4d.perception import Networks


@pytest.fixture(scope="session")
def model():
    return default_body()


@pytest.fixture(scope="session")
def networks():
    return Networks.load()
