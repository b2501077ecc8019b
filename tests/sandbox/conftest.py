import pytest

# The last is what GitHub's runners give; before it, what the oldest kernel that we take gives.
LEVELS = ["namespaces", "landlock", "landlock-1", "landlock-7"]


@pytest.fixture(params=LEVELS)
def level(request, usable, monkeypatch):
    name, _, abi = request.param.partition("-")
    if abi:
        monkeypatch.setenv("CORAL_LANDLOCK_ABI", abi)
    return usable(name)
