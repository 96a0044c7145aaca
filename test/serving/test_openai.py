"""OpenAI's own client gets what the generator gives."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from corbel import Generator, Sampling
from corbel.serve.completion import StopStrings
from devtools.server import serving

# The client frowns on /v1/completions.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated")

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def server(chat):
    with serving(chat, "--threads=1") as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)


@pytest.fixture(scope="module")
def model(chat):
    return Generator(chat)


def chat_with(client, messages=HELLO, **options):
    options = {"temperature": 0, "max_tokens": 40} | options
    return client.chat.completions.create(model="chat", messages=messages, **options)


def text_of(answer):
    return answer.choices[0].message.content


def test_models(client):
    assert [each.id for each in client.models.list()] == [client.models.retrieve("chat").id]
    with pytest.raises(openai.NotFoundError, match='the only model here is "chat"'):
        client.models.retrieve("other")


def test_chat(client, model):
    prompt = model.tokenizer.encode_chat(HELLO)
    tokens = list(model.generate(prompt, Sampling(max_tokens=40)))
    answer = chat_with(client)
    assert text_of(answer) == model.tokenizer.decode(tokens) != ""
    assert answer.choices[0].finish_reason == ("stop" if tokens[-1] == 257 else "length")
    assert (answer.usage.prompt_tokens, answer.usage.completion_tokens) == (
        len(prompt),
        len(tokens),
    )

    parts = [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}]
    assert text_of(chat_with(client, parts)) == text_of(answer)


@pytest.mark.parametrize("temperature", [0, 1.5])
def test_a_stream_adds_up_to_the_whole(client, temperature):
    whole = chat_with(client, temperature=temperature, seed=1)
    *chunks, last = chat_with(
        client, temperature=temperature, seed=1, stream=True, stream_options={"include_usage": True}
    )
    assert chunks[0].choices[0].delta.role == "assistant"
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == text_of(whole)
    reasons = [chunk.choices[0].finish_reason for chunk in chunks]
    assert reasons == [None] * (len(chunks) - 1) + [whole.choices[0].finish_reason]
    assert last.usage == whole.usage


def test_completions(client, model):
    prompts = [[72, 105], [33]]
    expected = [model.tokenizer.decode(model.generate(x, Sampling(max_tokens=16))) for x in prompts]
    for given in prompts, ["Hi", "!"]:
        answer = client.completions.create(model="chat", prompt=given, temperature=0)
        assert [choice.text for choice in answer.choices] == expected
    chunks = client.completions.create(model="chat", prompt="Hi", temperature=0, stream=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == expected[0]


def test_seeds_and_choices(client):
    def sample(**options):
        return [x.message.content for x in chat_with(client, temperature=1, **options).choices]

    assert sample(seed=5) == sample(seed=5) != sample(seed=6)
    assert len(set(sample(n=3, seed=5))) == 3


@pytest.mark.parametrize("stream", [False, True])
def test_stop_strings(client, stream):
    options = {"temperature": 2, "seed": 3, "extra_body": {"ignore_eos": True}}
    whole = text_of(chat_with(client, **options))
    stop = whole[12:16]
    answer = chat_with(client, stop=["never said", stop], stream=stream, **options)
    text = "".join(x.choices[0].delta.content for x in answer) if stream else text_of(answer)
    assert text == whole[: whole.index(stop)]


def test_the_start_of_a_stop_string_is_held_until_it_is_none():
    stops = StopStrings(["abc"])
    assert [stops.add(piece, False) for piece in ("xa", "b", "a", "b")] == ["x", "", "ab", ""]
    assert stops.add("", True) == "ab"


def test_eight_clients_get_what_each_would_alone(client):
    def ask(number):
        messages = [{"role": "user", "content": f"{number} sheep " * (1 + 3 * number)}]
        return text_of(chat_with(client, messages, max_tokens=100, extra_body={"ignore_eos": True}))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(8))) == list(map(ask, range(8)))


def test_a_shared_prefix_is_computed_once(client, server):
    def ask(question):
        before = server.metric("corbel_reused_tokens_total")
        chat_with(
            client,
            [
                {"role": "system", "content": "Be brief. " * 20},
                {"role": "user", "content": question},
            ],
        )
        return server.metric("corbel_reused_tokens_total") - before

    assert (ask("Why?"), ask("How?")) == (0, 192)
    assert server.metric("corbel_first_token_seconds_count") >= 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"messages": []}, "messages: List should have at least 1 item"),
        ({"messages": [{"role": "king", "content": "x"}]}, "messages.0.role"),
        ({"messages": [{"role": "user", "content": "secret " * 80}]}, "may have 1 to 399"),
        ({"temperature": -1}, "temperature"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"stop": ["x"] * 17}, "stop: List should have at most 16"),
        ({"extra_body": {"logprobs": 0}}, "is not supported"),
        ({"n": 33}, "n: Input should be less"),
        ({"response_format": {"type": "json_object"}}, "is not supported"),
    ],
)
def test_bad_requests(client, server, options, cause):
    with pytest.raises(openai.BadRequestError) as failure:
        chat_with(client, **options)
    assert cause in failure.value.body["message"]
    assert text_of(chat_with(client))
    assert "secret" not in server.log.read_text()


@pytest.mark.parametrize("prompt", [[300], [-1], [1 << 70], "", [], ["a"] * 33])
def test_bad_prompts(client, prompt):
    with pytest.raises(openai.BadRequestError):
        client.completions.create(model="chat", prompt=prompt)
