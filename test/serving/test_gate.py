"""Keys, limits, clients that leave, and draining."""

import contextlib
import gzip
import html
import json
import socket

import gradio_client
import httpx
import pytest

from devtools.project import TIMEOUT_SECONDS
from devtools.server import serving, wait_until

SHORT = {"prompt": "Hi", "max_tokens": 5, "temperature": 0}
LONG = {"prompt": "Hi", "max_tokens": None, "ignore_eos": True}


def post(server, body=None, **options):
    return httpx.post(f"{server.url}/v1/completions", json=body, timeout=TIMEOUT_SECONDS, **options)


@contextlib.contextmanager
def unread(server, body):
    """A request whose client does nothing more, and then leaves."""
    url, text = httpx.URL(server.url), json.dumps(body)
    with socket.create_connection((url.host, url.port)) as connection:
        head = f"POST /v1/completions HTTP/1.1\r\nHost: x\r\nContent-Length: {len(text)}\r\n\r\n"
        connection.sendall((head + text).encode())
        yield


def test_the_key(chat):
    with serving(chat, api_key="sesame") as server:
        assert server.url.startswith("http://127.0.0.1:")
        for key, status in ("Bearer sesame", 200), ("Bearer sesam", 401), ("sesame", 401):
            assert post(server, SHORT, headers={"Authorization": key}).status_code == status
        assert post(server, SHORT).json()["error"]["code"] == "invalid_api_key"
        paths = "health", "v2/health/live", "metrics", "v1/models"
        assert [httpx.get(f"{server.url}/{x}").status_code for x in paths] == [200, 200, 401, 401]


def test_bodies(chat):
    large = b" " * (1 << 20) + json.dumps(SHORT).encode()
    with serving(chat, "--max-body-mib=1") as server:
        for status, content, headers in [
            (413, large, {}),
            (413, iter([large[:9], large[9:]]), {}),
            (413, gzip.compress(large), {"Content-Encoding": "gzip"}),
            (400, b"{}", {"Content-Encoding": "gzip"}),
            (400, b'{"prompt": ', {}),
            (400, b'{"prompt": "\\ud800"}', {}),
            (400, b'{"prompt": "\xff"}', {}),
            (400, b"[" * 100_000, {}),
        ]:
            answer = post(server, content=content, headers=headers)
            assert (answer.status_code, list(answer.json())) == (status, ["error"])
        assert httpx.get(f"{server.url}/v1/nothing").json()["error"]["message"] == "Not Found"
        assert post(server, content=large[99:]).status_code == 200


@pytest.mark.parametrize("stream", [False, True])
def test_overload_and_clients_that_leave(endless, stream):
    with serving(endless, "--max-sequences=1", "--max-queue=1", "--threads=1") as server:
        with unread(server, LONG | {"stream": stream}):
            wait_until(lambda: server.metric("corbel_cache_used_pages") > 0)
            with unread(server, LONG | {"stream": stream}):
                wait_until(lambda: server.metric("corbel_queue_length") == 1)
                answer = post(server, SHORT)
                assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
        wait_until(lambda: server.metric('corbel_requests_total{status="499"}') == 2)
        wait_until(lambda: server.metric("corbel_cache_used_pages") == 0)
        assert post(server, SHORT).status_code == 200
        assert server.metric("corbel_generated_tokens_total") < 99_000


def test_a_drain_finishes_what_it_accepted(endless):
    body = LONG | {"max_tokens": 3000, "stream": True}
    with serving(endless, "--threads=1", "--drain-seconds=600") as server:
        with (
            unread(server, LONG),
            httpx.stream("POST", f"{server.url}/v1/completions", json=body) as stream,
        ):
            wait_until(lambda: server.metric("corbel_running") == 2)
            server.process.terminate()
            wait_until(lambda: httpx.get(f"{server.url}/health").status_code == 503)
            assert httpx.get(f"{server.url}/v2/health/live").status_code == 200
            assert post(server, SHORT).status_code == 503
            assert stream.read().endswith(b"data: [DONE]\n\n")
        assert server.process.wait(TIMEOUT_SECONDS) == 0


def test_a_drain_has_an_end(endless):
    with serving(endless, "--threads=1", "--drain-seconds=0") as server, unread(server, LONG):
        wait_until(lambda: server.metric("corbel_running") == 1)
        server.process.terminate()
        assert server.process.wait(TIMEOUT_SECONDS) == 0
        assert "Traceback" not in server.log.read_text()


def test_the_page_answers_as_the_api_does(chat):
    with serving(chat, "--ui") as server:
        body = {"messages": [{"role": "user", "content": "Hi"}], "temperature": 0, "max_tokens": 9}
        (choice,) = httpx.post(f"{server.url}/v1/chat/completions", json=body).json()["choices"]
        page = gradio_client.Client(server.url, analytics_enabled=False)
        *_, (_, answer) = page.predict("Hi", 0, 9, api_name="/reply")
        assert html.unescape(answer["content"][0]["text"]) == choice["message"]["content"]
        *_, (*_, question, _) = page.predict("<b>", 0, 1, api_name="/reply")
        assert question["content"][0]["text"] == "&lt;b&gt;"


def test_refusals(chat, lookup, refusal):
    assert "--ui needs a language model" in refusal("serve", lookup, "--port=0", "--ui")
    assert "only generates" in refusal("serve", chat, "--port=0", "--protocol=kserve")
    assert "cannot read" in refusal("serve", chat.with_name("none"), "--port=0")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in refusal("serve", chat, f"--port={taken.getsockname()[1]}")
