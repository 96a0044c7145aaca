"""Compiles a pretrained sentence encoder with Corbel, and ranks sentences by meaning with it."""

import argparse
import sys
import time

import numpy as np
from tokenizers import Padding, Tokenizer, Truncation

from benchmark.inputs import Inputs
from benchmark.models import MINILM, download
from benchmark.peer import PEER, PeerSession
from benchmark.timing import alternate
from devtools.compare import Tensor, mismatch
from devtools.libcorbel import CorbelSession
from devtools.project import BUILD, CORES, ROOT, CorbelError, corbel

# The sentences that answer it share no word with it.
QUERY = "How do I make my code run faster?"
SENTENCES = (
    "Let the dough rise overnight for a better loaf.",
    "She ran the marathon in just under three hours.",
    "Profile the program before optimising its slowest loop.",
    "The central bank left interest rates unchanged.",
    "A good compiler can speed up software considerably.",
    "Heavy rain is expected along the coast on Friday.",
    "The kitten fell asleep on a pile of warm laundry.",
    "Night trains to Vienna leave from platform nine.",
)

# The size of the model's table of positions.
MAXIMUM_TOKENS = 512
ROUNDS = 4


def tokenize(texts: list[str]) -> Inputs:
    tokenizer = Tokenizer.from_file(download(MINILM, "tokenizer.json")).compile()
    encodings = tokenizer.encode_batch(
        texts, padding=Padding(), truncation=Truncation(MAXIMUM_TOKENS)
    )
    return {
        "input_ids": np.array([e.ids for e in encodings], np.int64),
        "attention_mask": np.array([e.attention_mask for e in encodings], np.int64),
        "token_type_ids": np.array([e.type_ids for e in encodings], np.int64),
    }


def embed(states: Tensor, mask: Tensor) -> Tensor:
    """A unit vector for each text: the direction of its tokens' mean."""
    sums = (states * mask[..., None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev demo", description=__doc__)
    parser.add_argument("query", metavar="QUERY", nargs="?", default=QUERY)
    parser.add_argument("sentences", metavar="SENTENCE", nargs="*", default=SENTENCES)
    options = parser.parse_args()

    print(f"Fetching {MINILM} from Hugging Face")
    model, artifact = download(MINILM, "onnx/model.onnx"), BUILD / "minilm.corbel"
    start = time.perf_counter()
    corbel("compile", model, "-o", artifact)
    print(f"Compiled it to {artifact.relative_to(ROOT)} in {time.perf_counter() - start:.1f} s")

    inputs = tokenize([options.query, *options.sentences])
    ours, peer = CorbelSession(artifact, CORES), PeerSession(model, CORES)
    for session in (ours, peer):
        session.set_inputs(inputs)
        session.run()
    states, expected = ours.outputs()[0], peer.outputs()[0]

    vectors = embed(states, inputs["attention_mask"])
    print(f'\nClosest in meaning to "{options.query}"')
    ranking = sorted(zip(vectors[1:] @ vectors[0], options.sentences, strict=True), reverse=True)
    for similarity, sentence in ranking:
        print(f"  {similarity:5.2f} {'#' * round(20 * similarity):<20} {sentence}")

    if difference := mismatch(states, expected):
        sys.exit(f"error: the output differs from {PEER}'s: {difference}")
    print(f"\nThe output matches {PEER}'s to within {np.abs(states - expected).max():.1e}.")
    our_time, peer_time = alternate([ours.run, peer.run], ROUNDS)
    batch, length = inputs["input_ids"].shape
    print(f"Median time for these {batch} texts of {length} tokens (threads: {CORES})")
    print(f"  {'Corbel':<20} {our_time * 1e3:6.2f} ms, {peer_time / our_time:.2f}x as fast")
    print(f"  {PEER:<20} {peer_time * 1e3:6.2f} ms")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CorbelError as error:
        sys.exit(f"error: {error}")
