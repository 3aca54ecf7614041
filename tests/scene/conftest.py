import pytest
from rigs import animate, armature, chain, humanoid


@pytest.fixture
def limb():
    """Four bones that swing smoothly over frames 1 to 60."""
    return animate(armature(chain()))


@pytest.fixture
def person():
    """A human figure that swings smoothly over frames 1 to 90."""
    return animate(armature(humanoid(), mode="ZXY"), range(1, 91), pace=10)
