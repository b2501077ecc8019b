"""Settings for this repository's own test runs."""

import pytest

pytest_plugins = ["pytester"]


def pytest_addoption(parser):
    parser.addoption("--peers", action="store_true", help="also run the tests marked `peers`")
    parser.addoption(
        "--require-engine",
        action="store_true",
        help="fail the tests marked `engine`, rather than skip them, where no engine answers",
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--peers"):
        slow = [item for item in items if item.get_closest_marker("peers")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not item.get_closest_marker("peers")]


@pytest.fixture(scope="session")
def shared_data(pytestconfig):
    """A function from a name to that file or folder of published data, which is not committed."""

    def find(name):
        path = pytestconfig.rootpath.parent / "shared" / "data" / name
        if not path.exists():
            pytest.skip(f"the published data set {name} is not beside this checkout")
        return path

    return find
