"""`corbel generate` and `inspect`, text, and what is said of bad models and prompts."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from benchmark.language.checkpoints import read_safetensors, write_safetensors
from corbel import Generator, Sampling
from corbel._tokenizer import Tokenizer
from decoders import Reference, folder_of, write_tokenizer
from devtools.project import CORBEL, corbel


def report_of(artifact, *flags):
    return json.loads(corbel("generate", artifact, "--json", *flags))


def test_a_prompt_goes_through_the_template(chat, chat_folder):
    report = report_of(chat, "--prompt", "Hé {{ 1 }}", "--max-tokens", "5")
    prompt = [256, *"user:Hé {{ 1 }}".encode(), 257, 256, *b"assistant:"]
    assert report["prompt_tokens"] == prompt
    likeliest = Reference(chat_folder).log_probabilities(prompt + report["tokens"]).argmax(axis=1)
    assert report["tokens"] == likeliest[-6:-1].tolist()
    assert report["text"] == bytes(x for x in report["tokens"] if x < 256).decode(errors="replace")
    assert report["decode_tokens_per_second"] > 0

    assert report_of(chat, "--prompt", "Hi", "--raw", "--max-tokens=1")["prompt_tokens"] == [
        72,
        105,
    ]


def test_streamed_text_is_the_reported_text(chat):
    flags = "--prompt=x", "--temperature=2", "--seed=1", "--max-tokens=99", "--ignore-end"
    printed = subprocess.check_output([CORBEL, "generate", chat, *flags])
    assert printed.decode() == report_of(chat, *flags)["text"] + "\n"


def test_a_chat_remembers(chat):
    command = [CORBEL, "generate", chat, "--json", "--max-tokens=3", "--system=S"]
    lines = subprocess.check_output(command, input=b"\xef\xbb\xbfone\r\n\r\ntwo").splitlines()
    first, second = map(json.loads, lines)
    assert first["prompt_tokens"][:11] == [256, *b"system:S", 257, 256]
    said = [*first["text"].encode(), 257, 256, *b"user:two", 257, 256, *b"assistant:"]
    assert second["prompt_tokens"] == first["prompt_tokens"] + said


@pytest.mark.parametrize("text", ["aé€😀😀b", "😀" * 9, "x\N{REPLACEMENT CHARACTER}y"])
def test_a_stream_never_splits_a_character(chat, text):
    stream = Generator(chat).tokenizer.stream(context=list("é€😀".encode()))
    pieces = [stream.add(token) for token in [*text.encode(), 257]] + [stream.finish()]
    assert "".join(pieces) == text
    assert len([piece for piece in pieces if piece]) >= len(text) - 1


@pytest.mark.parametrize("prompt", ["a 魑魅魍", "a 😀😀\n", "é"])
def test_a_stream_continues_a_prompt_of_fallback_bytes(prompt):
    vocabulary = {f"<0x{n:02X}>": n for n in range(256)}
    description = {
        "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {"type": "BPE", "byte_fallback": True, "vocab": vocabulary, "merges": []},
    }
    stream = Tokenizer({"tokenizer.json": json.dumps(description).encode()}.get).stream(
        prompt.encode()
    )
    assert "".join(map(stream.add, "魎\n".encode())) + stream.finish() == "魎\n"


def test_the_tokenizer_is_checked_and_gives_the_stop_token(tmp_path, refusal):
    folder = write_tokenizer(folder_of("gpt2", tmp_path))
    corbel("compile", folder, "-o", tmp_path / "m")
    assert Generator(tmp_path / "m").stop_tokens == (257,)
    (folder / "tokenizer.json").write_text('{"model": ')
    assert "tokenizer.json" in refusal("compile", folder, "-o", tmp_path / "m")


def test_a_template_is_confined(tmp_path, refusal):
    folder = write_tokenizer(folder_of("gpt2", tmp_path), "{{ messages.__class__.__mro__ }}")
    corbel("compile", folder, "-o", tmp_path / "m")
    assert "unsafe" in refusal("generate", tmp_path / "m", "--prompt=x")


def test_files_as_people_save_them(chat, chat_folder, tmp_path):
    folder = shutil.copytree(chat_folder, tmp_path / "with space é")
    for file in folder.glob("*.json"):
        text = json.dumps(json.loads(file.read_text()), indent=1).replace("\n", "\r\n")
        file.write_bytes(b"\xef\xbb\xbf" + text.encode())
    (folder / "generation_config.json").write_text('{"eos_token_id": [257], "x": Infinity}')
    corbel("compile", f"{folder}/", "-o", tmp_path / "m")
    reports = [report_of(path, "--prompt=x", "--max-tokens=9") for path in (chat, tmp_path / "m")]
    assert reports[0]["tokens"] == reports[1]["tokens"]


def test_inspect(chat, tmp_path):
    need = json.loads(corbel("inspect", chat, "--json", "--seq-len=65", "--batch=3"))[
        "language_model"
    ]
    layers, heads, size = 2, 4, 16
    assert need["cache_bytes_per_device"] == 3 * 128 * layers * 2 * heads * size * 4
    assert need["stop_tokens"] == [257]
    assert "a float32 cache for 1 sequence of 400 tokens" in corbel("inspect", chat)


def test_a_tied_embedding_is_stored_once(tmp_path):
    folder = folder_of("llama", tmp_path, vocab_size=20000)
    for flags, size in ([], 2), (["--weights=int4"], 34 / 32):
        corbel("compile", folder, "-o", tmp_path / "m", *flags)
        report = json.loads(corbel("inspect", tmp_path / "m", "--json"))
        assert 1 < report["weight_bytes"] / (20000 * 128 * size) < 1.2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (
            ["--raw", "--prompt", "x" * 400],
            "the prompt has 400 tokens, and the maximum length is 400",
        ),
        (["--raw", "--prompt", ""], "the prompt is empty"),
        (["--tokens", "1,300"], "the token id 300 is out of range: the vocabulary has 0 to 299"),
        (["--tokens=-1"], "the token id -1 is out of range"),
        (["--prompt", "\udcff"], "not valid UTF-8"),
        (["--tokens=1", "--cache-tokens=2000000000"], "the model is too large for cpu"),
    ],
)
def test_bad_prompts(chat, flags, cause, refusal):
    assert cause in refusal("generate", chat, *flags)


def test_the_wrong_kind_of_artifact(chat, tmp_path, refusal):
    assert "corbel generate" in refusal("run", chat, "--generate", "--output-dir", tmp_path)
    corbel("compile", folder_of("gpt2", tmp_path), "-o", tmp_path / "m")
    assert "no tokenizer" in refusal("generate", tmp_path / "m", "--prompt=x")
    assert report_of(tmp_path / "m", "--tokens=1", "--max-tokens=2")["text"] is None


def test_weights_that_are_not_numbers(tmp_path, refusal):
    file = folder_of("gpt2", tmp_path) / "model.safetensors"
    tensors = {name: np.array(x, np.float32) for name, x in read_safetensors(file)}
    tensors["transformer.h.1.mlp.c_fc.weight"][3, 3] = np.nan
    write_safetensors(file, {name: x.shape for name, x in tensors.items()}, "F32", tensors.get)
    corbel("compile", file.parent, "-o", tmp_path / "m", "--weights=int4")
    assert "not finite" in refusal("generate", tmp_path / "m", "--tokens=1")


def edit(**changes):
    def damage(folder):
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | changes))

    return damage


def replace(name, content):
    return lambda folder: (folder / name).write_bytes(content((folder / name).read_bytes()))


SHARD, INDEX = "model-00002-of-00002.safetensors", "model.safetensors.index.json"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (edit(model_type="mamba"), 'the architecture "mamba" is not one of llama'),
        (edit(model_type="gemma"), "export the model to ONNX"),
        (edit(hidden_size="128"), '"hidden_size" is not a positive size'),
        (edit(intermediate_size=96), "is [160, 128], and by config.json should be [96, 128]"),
        (edit(num_hidden_layers=10**9), 'no tensor "model.layers.2.input_layernorm.weight"'),
        (edit(num_key_value_heads=3), "not a multiple of the 3 key/value heads"),
        (edit(rope_scaling={"rope_type": "longrope"}), 'the RoPE scaling "longrope" is not'),
        (edit(quantization_config={}), "compile the original"),
        (lambda folder: (folder / SHARD).unlink(), f"{SHARD} is missing"),
        (lambda folder: (folder / INDEX).unlink(), "has no model.safetensors"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (replace(SHARD, lambda x: x[:-1]), f"{SHARD} is truncated"),
        (replace(SHARD, lambda x: b"version https://git-lfs.github.com/spec/v1"), "git lfs pull"),
        (replace(INDEX, lambda x: x.replace(b'"model-', b'"../model-')), "is not in the folder"),
        (replace("config.json", lambda x: x[:-9]), "config.json is not valid JSON"),
        (replace("config.json", lambda x: b"[" * 100000), "nested more than"),
    ],
)
def test_bad_folders(damage, cause, tmp_path, refusal):
    folder = folder_of("llama", tmp_path, shards=2)
    damage(folder)
    assert cause in refusal("compile", folder, "-o", tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_a_stop_token_is_not_text(chat, tmp_path):
    flags = "--prompt=Hi", "--raw", "--max-tokens=1"
    (first,) = report_of(chat, *flags)["tokens"]
    folder = write_tokenizer(folder_of("llama", tmp_path / "model", eos_token_id=first))
    corbel("compile", folder, "-o", tmp_path / "m")
    report = report_of(tmp_path / "m", *flags)
    assert first < 256
    assert (report["tokens"], report["text"], report["finish_reason"]) == ([first], "", "stop")


def test_a_profile_of_the_latest_step(chat):
    model = Generator(chat, profile=True)
    list(model.generate([1, 2], Sampling(max_tokens=2, ignore_end=True)))
    assert any("attention" in kind for _, kind, _, _ in model.profile())
