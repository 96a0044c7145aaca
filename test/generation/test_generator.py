"""Continuous batching, shared prefixes, sampling and the cost of a step."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import corbel as package
from corbel import Generator, Sampling
from decoders import Reference, compile_for, folder_of, generate, prompts_of
from devtools.project import BUILD, corbel
from harness import Harness, emulated

pytestmark = pytest.mark.filterwarnings("ignore:.*there is no tokenizer")


def drain(model):
    """The (token, log-probability) of each request."""
    answers = {}
    while model.state.waiting or model.state.running:
        for event in model.step():
            answers.setdefault(event.request, []).append((event.token, event.log_probability))
    return answers


@pytest.mark.parametrize("weights", [None, "int4", "int8"])
def test_bits_depend_on_neither_company_nor_chunks_nor_reuse(weights, tmp_path):
    path = package.compile_to_file(folder_of("mistral", tmp_path), tmp_path / "m", weights=weights)
    sampling = Sampling(max_tokens=70, temperature=0.9, seed=5, log_probabilities=True)
    first, second = prompts_of(150, 3)
    alone = Generator(path, threads=1)

    def answer(model, prompt):
        request = model.submit(prompt, sampling)
        return drain(model)[request]

    follow_up = second + [token for token, _ in answer(alone, second)]
    prompts = [first, second, first[:129], [*first[:128], 7, 7], follow_up, *prompts_of(1, 64, 65)]
    expected = [answer(Generator(path, threads=1), prompt) for prompt in prompts]
    # Its first page was filled by decoding.
    assert answer(alone, follow_up) == expected[4]
    assert alone.state.reused_tokens == 64

    for options in {"chunk_tokens": 7}, {"max_sequences": 3}, {"cache_tokens": 400}:
        together = Generator(path, threads=3, **options)
        requests = [together.submit(prompt, sampling) for prompt in prompts]
        answers = drain(together)
        assert [answers[request] for request in requests] == expected
        assert together.state.used_pages == 0
        assert together.state.reused_tokens >= 128


@pytest.mark.parametrize("target", ["cpu", "npu"])
def test_sequences_that_outgrow_the_cache_take_turns(target, chat_folder, tmp_path):
    path = package.compile_to_file(chat_folder, tmp_path / "m", target=target)
    sampling = Sampling(
        max_tokens=12, temperature=1, seed=1, ignore_end=True, log_probabilities=True
    )

    def run(cache_tokens):
        model = Generator(path, cache_tokens=cache_tokens)
        for prompt in prompts_of(58, 59, 60):
            model.submit(prompt, sampling)
        return drain(model), model.state

    (ample, before), (tight, after) = run(6 * 64), run(5 * 64)
    assert tight == ample
    assert after.prompt_tokens + after.reused_tokens > before.prompt_tokens
    assert (after.generated_tokens, after.used_pages) == (36, 0)


def test_a_request_with_no_limit_holds_only_the_pages_that_it_uses(chat):
    model = Generator(chat, cache_tokens=1024)
    for prompt in prompts_of(*range(1, 9)):
        model.submit(prompt, Sampling(ignore_end=True))
        model.step()
    assert (model.state.running, model.state.used_pages) == (8, 8)


def test_threads_share_steps(chat):
    model, prompts = Generator(chat), prompts_of(*range(1, 9))

    def answer(prompt):
        return list(model.generate(prompt, Sampling(max_tokens=20)))

    with ThreadPoolExecutor(len(prompts)) as pool:
        assert list(pool.map(answer, prompts)) == list(map(answer, prompts))


def test_cancelling_frees_pages_at_any_stage(chat):
    model = Generator(chat, chunk_tokens=50)
    requests = [model.submit(prompt, Sampling(ignore_end=True)) for prompt in prompts_of(5, 200, 9)]
    for _ in range(2):
        model.step()
    assert model.state[:2] == (1, 2)
    for request in requests * 2:
        model.cancel(request)
    assert (model.step(), model.state.used_pages) == ([], 0)

    tokens = model.generate([1, 2, 3])
    next(tokens)
    tokens.close()
    assert model.state[:2] == (0, 0)


def test_endings(chat):
    model, endless = Generator(chat), Sampling(ignore_end=True)
    tokens = list(model.generate([5] * 390, endless))
    assert len(tokens) == model.max_length - 390
    assert list(model.generate([5] * 390, Sampling(stop_tokens=(tokens[3],))))[-1] == tokens[3]
    assert len(list(Generator(chat, cache_tokens=64).generate([5] * 60, endless))) == 4


def test_seeds(chat):
    model = Generator(chat)

    def sample(**options):
        return list(model.generate([1], Sampling(max_tokens=12, ignore_end=True, **options)))

    assert sample(temperature=1, seed=3) == sample(temperature=1, seed=3)
    assert sample(temperature=1, seed=3) != sample(temperature=1, seed=4)
    assert sample(temperature=1) != sample(temperature=1)
    assert sample(temperature=5, top_k=1) == sample()


@pytest.mark.parametrize("length", [2, 33, 100])
def test_scores(chat, chat_folder, length):
    (tokens,) = prompts_of(length)
    expected = Reference(chat_folder).log_probabilities(tokens)[np.arange(length - 1), tokens[1:]]
    np.testing.assert_allclose(Generator(chat).score(tokens), expected, atol=2e-4)


def test_a_decode_step_copies_and_allocates_nothing(chat_folder, tmp_path):
    path = package.compile_to_file(folder_of("llama", tmp_path), tmp_path / "m", weights="int4")
    assert json.loads(corbel("inspect", path, "--json"))["variants"][0]["copies"] == 0

    def allocations(count):
        command = [BUILD / "bin/corbel-example-generate", path, str(count), "1,2,3", "4"]
        variables = os.environ | {"LD_PRELOAD": str(BUILD / "lib/libcount-allocations.so")}
        result = subprocess.run(command, env=variables, capture_output=True, check=True)
        assert len(result.stdout.splitlines()) == 2 * count
        return int(result.stderr)

    # Within one page, since a sequence that ends lists its full ones.
    assert allocations(55) == allocations(5) > 0


@pytest.mark.parametrize(("chip", "prefix"), [("sm_86", "cu"), ("gfx1032", "hip")])
def test_a_decode_step_is_one_graph_launch(chip, prefix, tmp_path):
    harness = Harness(emulated(chip), tmp_path, counts=True)
    compile_for(harness, folder_of("llama", tmp_path), "--weights=int4")

    def calls(count):
        generate(harness, prompts_of(3, 5), count, harness.emulator.launcher())
        return harness.emulator.counters()["calls"]

    few, more = calls(5), calls(9)
    added = {name: more[name] - few.get(name, 0) for name in more}
    added = {
        name: n for name, n in added.items() if n and "Ctx" not in name and "Device" not in name
    }
    assert added == {f"{prefix}GraphLaunch": 4, f"{prefix}StreamSynchronize": 4}
