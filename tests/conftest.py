import pytest

from clinch4d.body import default_body
from clinch4d.perception import Networks, detector
from clinch4d.tracking import scout


@pytest.fixture(scope="session")
def model():
    return default_body()


@pytest.fixture(scope="session")
def networks():
    return Networks.load()


@pytest.fixture(scope="module")
def brief_search():
    """Clips of a second or two are searched in fewer, smaller frames, since the detector takes most of their time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(detector, "LONGEST_SIDE_PX", 400)
        patch.setattr(scout, "FEWEST_FRAMES", 2)
        patch.setattr(scout, "CLOSER_FRAMES", 1)
        yield
