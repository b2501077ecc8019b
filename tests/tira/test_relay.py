"""The agent's way to its model, against a server that the test starts."""

import http.client
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.errors import UsageError
from pytest_coral.formats.tira import bridge
from pytest_coral.formats.tira.relay import Keys, Relay
from tests.tira.model import KEY


@pytest.fixture
def relay(model):
    relay = Relay(model.url, Keys({"MODEL_API_KEY": KEY}))
    with socket.create_server(("127.0.0.1", 0)) as listener, relay.serving([listener]):
        relay.port = listener.getsockname()[1]
        yield relay


def ask(relay, path="/v1/chat", body=b"hello", header="Authorization", **options):
    connection = http.client.HTTPConnection("127.0.0.1", relay.port, timeout=20)
    headers = {header: f"Bearer {relay.keys.environ['MODEL_API_KEY']}"}
    connection.request("POST", path, body, headers, **options)
    return connection.getresponse()


def test_the_real_key_goes_out_and_does_not_come_back(relay, model):
    assert KEY not in relay.keys.environ.values()
    response = ask(relay, body=iter([b"hel", b"lo"]))
    assert (response.status, response.read()) == (200, b"hello Bearer [redacted]")
    assert model.requests == [("/v1/chat", f"Bearer {KEY}")]
    assert (relay.answered, relay.failure) == (1, None)


def test_only_a_header_for_keys_gets_the_key(relay):
    assert ask(relay, header="User-Agent").status == 401
    assert relay.failure == "answered 401"


@pytest.mark.parametrize("path", ["/admin", "/v1x", "/v1/../admin", "/v1/%2e%2e/admin", "*"])
def test_other_paths_are_refused(relay, model, path):
    assert ask(relay, path).status == 403
    assert model.requests == []


def test_a_redirect_is_passed_back_and_not_followed(relay, model):
    assert ask(relay, "/v1/moved").status == 307
    assert len(model.requests) == 1


def test_events_arrive_before_the_answer_is_complete(relay, model):
    response = ask(relay, "/v1/stream")
    assert response.readline() == b"data: first\n"
    model.carry_on.set()
    assert response.read() == b"data: last\n"


def test_an_endpoint_that_hangs_up(relay):
    assert ask(relay, "/v1/hang-up").status == 502
    assert relay.failure.startswith("did not answer")


@pytest.mark.parametrize("url", ["127.0.0.1/v1", "http://me:hunter2@127.0.0.1", "http://[::1]?k=1"])
def test_a_bad_endpoint_is_refused_without_quoting_it(url):
    with pytest.raises(UsageError) as caught:
        Relay(url, Keys({}))
    assert url not in str(caught.value)


@given(st.lists(st.sampled_from([KEY, KEY[:5], "x", "\n"])), st.integers(1, 30))
def test_a_key_is_scrubbed_wherever_the_stream_is_cut(parts, size):
    data = "".join(parts).encode()
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    scrubbed = b"".join(Keys({"A_TOKEN": KEY}).scrub(chunks))
    assert scrubbed == data.replace(KEY.encode(), b"[redacted]")


def test_the_bridge_joins_a_port_to_the_relays_socket(model, tmp_path):
    relay = Relay(model.url, Keys({"MODEL_API_KEY": KEY}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "s"))
        listener.listen()
        agent = [sys.executable, Path(__file__).with_name("curious_agent.py"), "ask"]
        env = {**relay.keys.environ, "CORAL_BASE_URL": relay.url(port)}
        with relay.serving([listener]):
            command = [sys.executable, "-I", bridge.__file__, str(port), tmp_path / "s", *agent]
            done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert "The model said: hello Bearer [redacted]" in done.stdout, done.stderr
