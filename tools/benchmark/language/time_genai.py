"""Prints ONNX Runtime GenAI's prefill and decode rates: python -m ... FOLDER THREADS PROMPT NEW.

It runs in the exporter's environment.
"""

import json
import sys
import time

import onnxruntime_genai as genai


def main(folder: str, threads: int, prompt: int, new: int) -> None:
    config = genai.Config(folder)
    options = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    model = genai.Model(config)

    def run(length: int, count: int) -> tuple[float, float]:
        parameters = genai.GeneratorParams(model)
        total = length + count + 1
        parameters.set_search_options(do_sample=False, min_length=total, max_length=total)
        generator = genai.Generator(model, parameters)
        start = time.perf_counter()
        generator.append_tokens(list(range(100, 100 + length)))
        generator.generate_next_token()
        middle = time.perf_counter()
        for _ in range(count):
            generator.generate_next_token()
        return middle - start, time.perf_counter() - middle

    run(16, 4)
    print(prompt / run(prompt, 0)[0], new / run(1, new)[1])


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
