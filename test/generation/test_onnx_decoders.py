"""ONNX decoders generate what ONNX Runtime computes for the whole sequence."""

import json
import shutil

import numpy as np
import onnx
import pytest

from corbel import Generator, Sampling
from decoders import check_greedy, write_tokenizer
from devtools.project import ROOT, corbel
from harness import run_unoptimised

EXPORTS = ROOT.parent / "shared" / "cases" / "exports"

MASKS = {
    "causal": "allowed = LessOrEqual(keys_at, queries_at)",
    "window": """
        distance = Sub(queries_at, keys_at)
        before = GreaterOrEqual(distance, zero)
        five = Constant<value_int = 5>()
        near = Less(distance, five)
        allowed = And(before, near)""",
    "everything": "allowed = GreaterOrEqual(keys_at, zero)",
}


def decoder(
    mask="causal", positions="position_ids", last="y = Identity(mixed_rows)", element="float"
):
    """Four heads on two of keys, a table of 50 positions, and a mask that is spelled out."""
    cache = f"{element}[batch, 2, past, 8]"
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 23]>
        decoder (int64[batch, seq] input_ids, int64[batch, seq] position_ids,
                 int64[batch, total] attention_mask, {cache} past_key, {cache} past_value)
            => ({element}[batch, seq, 40] logits, {element}[batch, 2, total, 8] keys) {{
            zero = Constant<value_int = 0>()
            one = Constant<value_int = 1>()
            ones = Constant<value_ints = [1]>()
            sizes = Shape<start = 1>(input_ids)
            seq = Squeeze(sizes)
            pasts = Shape<start = 2, end = 3>(past_key)
            past = Squeeze(pasts)
            total = Add(past, seq)
            counted = Range(past, total, one)
            restarted = Range(zero, seq, one)
            running = CumSum(attention_mask, one)
            ends = Constant<value_ints = [{2**63 - 1}]>()
            latest = Slice(running, pasts, ends, ones)
            summed = Sub(latest, one)
            words = Gather(embedding, input_ids)
            places = Gather(table, {positions})
            x = Add(words, places)
            q = MatMul(x, wq)
            k = MatMul(x, wk)
            v = MatMul(x, wv)
            keys_at = Range(zero, total, one)
            queries_at = Unsqueeze(counted, ones)
            {MASKS[mask]}
            mixed_rows, keys, values = Attention<q_num_heads = 4, kv_num_heads = 2>(
                q, k, v, allowed, past_key, past_value)
            {last}
            logits = MatMul(y, head)
        }}""")
    shapes = {"embedding": (40, 32), "table": (50, 32), "wq": (32, 32), "head": (32, 40)}
    rng, dtype = np.random.default_rng(0), np.float32 if element == "float" else np.float16
    for name, shape in (shapes | {"wk": (32, 16), "wv": (32, 16)}).items():
        values = (rng.standard_normal(shape) / 3).astype(dtype)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


def oracle_of(model):
    def log_probabilities(tokens):
        count, feeds = len(tokens), {}
        given = {
            "input_ids": [tokens],
            "attention_mask": [[1] * count],
            "position_ids": [range(count)],
        }
        for port in model.graph.input:
            kind = port.type.tensor_type
            shape = [1, *(size.dim_value for size in kind.shape.dim[1:])]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
            feeds[port.name] = np.array(given.get(port.name, np.zeros(shape)), dtype)
        logits = run_unoptimised(model, feeds)[0][0].astype(np.float64)
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    return log_probabilities


def check(file, tmp_path, *flags, tolerance=2e-4):
    corbel("compile", file, "-o", tmp_path / "m.corbel", *flags)
    model = Generator(tmp_path / "m.corbel", chunk_tokens=6)
    prompts = {}
    for length in 1, 17:
        prompt = list(range(3, 3 + length))
        prompts[
            model.submit(prompt, Sampling(max_tokens=9, ignore_end=True, log_probabilities=True))
        ] = prompt
    events = [event for _ in range(30) for event in model.step()]
    for request, prompt in prompts.items():
        own = [event for event in events if event.request == request]
        answer = [event.token for event in own], [event.log_probability for event in own]
        assert len(own) == 9
        check_greedy(oracle_of(onnx.load(file)), prompt, answer, tolerance)
    return model


def saved(tmp_path, **options):
    onnx.save(decoder(**options), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.mark.parametrize("mask", ["causal", "window"])
@pytest.mark.parametrize("positions", ["position_ids", "counted", "summed"])
def test_spellings(mask, positions, tmp_path):
    model = check(saved(tmp_path, mask=mask, positions=positions), tmp_path, "--cache=fp32")
    assert model.max_length == 50


@pytest.mark.parametrize(
    ("element", "flags"),
    [
        ("float16", "--cache=fp16"),
        ("float16", "--weights=int8"),
        ("float16", "--weights=bf16"),
        ("float", "--weights=int8 -O0"),
        ("float", "--max-seq-len=30 --tensor-parallel=2"),
    ],
)
def test_options(element, flags, tmp_path):
    check(saved(tmp_path, element=element), tmp_path, *flags.split(), tolerance=0.05)


@pytest.mark.skipif(not EXPORTS.is_dir(), reason=f"there is no {EXPORTS}")
@pytest.mark.parametrize(
    "name",
    [
        "gpt2_ts",
        "llama_dynamo",
        "llama_opset23_dynamo",
        "llama_int4",
        "llama_int4_qdq",
        "genai_int4",
        "mixtral_dynamo",
    ],
)
def test_exports(name, tmp_path):
    tolerance = 0.05 if "int4" in name else 2e-4
    check(EXPORTS / name / "model.onnx", tmp_path, "--max-seq-len=32", tolerance=tolerance)


@pytest.mark.parametrize("width", [8, 512])
def test_experts(width, tmp_path):
    last = """
        best = ArgMax<axis = 2, keepdims = 0>(mixed_rows)
        chosen = Gather(experts, best)
        twos = Constant<value_ints = [2]>()
        rows = Unsqueeze(mixed_rows, twos)
        wide = MatMul(rows, chosen)
        narrow = MatMul(wide, back)
        y = Squeeze(narrow, twos)"""
    model, rng = decoder(last=last), np.random.default_rng(1)
    for name, shape in ("experts", (32, 32, width)), ("back", (width, 32)):
        values = (rng.standard_normal(shape) / np.sqrt(shape[-2])).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, tmp_path / "model.onnx")
    check(tmp_path / "model.onnx", tmp_path, "--cache=fp32")


def test_with_a_tokenizer_beside_it_a_decoder_both_runs_and_generates(tmp_path):
    file = saved(write_tokenizer(tmp_path))
    check(file, tmp_path)
    report = json.loads(corbel("inspect", tmp_path / "m.corbel", "--json"))
    assert report["inputs"][0]["name"] == "input_ids"
    corbel("run", tmp_path / "m.corbel", "--generate", "--output-dir", tmp_path)

    corbel("compile", file, "-o", tmp_path / "m.corbel", "--no-generate")
    assert json.loads(corbel("inspect", tmp_path / "m.corbel", "--json"))["language_model"] is None


def test_a_folder_as_on_the_hub(tmp_path):
    (tmp_path / "onnx").mkdir()
    shutil.move(saved(write_tokenizer(tmp_path)), tmp_path / "onnx")
    corbel("compile", tmp_path, "-o", tmp_path / "m.corbel")
    assert Generator(tmp_path / "m.corbel").tokenizer.encode("!") == [33]


@pytest.mark.parametrize(
    ("options", "length", "cause"),
    [
        ({}, 51, "--max-seq-len is 51, and the model has only 50 positions"),
        ({"mask": "everything"}, 50, "mask is neither causal nor a sliding window"),
        ({"positions": "restarted"}, 50, "from one token to another"),
        ({"last": "y = CumSum(mixed_rows, one)"}, 50, "from one token to another"),
        (
            {"last": "n = Cast<to = 1>(total)\n y = Div(mixed_rows, n)"},
            50,
            "the cache, or its length",
        ),
        ({"last": "y = Slice(mixed_rows, ones, ends, ones)"}, 50, "must have a row for each token"),
    ],
)
def test_refusals(options, length, cause, tmp_path, refusal):
    file = saved(tmp_path, **options)
    assert cause in refusal("compile", file, "-o", tmp_path / "m", f"--max-seq-len={length}")
