"""Under a mixed load, each request gets its answer or a refusal, and nothing is left behind."""

import asyncio
import collections
import json
import random

import aiohttp

from corbel import Generator, Sampling
from devtools.server import serving, wait_until

CLIENTS = 24
KINDS = ["whole"] * 3 + ["stream"] * 3 + ["leave", "vanish", "malformed", "too long"]


class Load:
    def __init__(self, url, model):
        self.url, self.outcomes, self.random = url, collections.Counter(), random.Random(0)
        # Some share pages, and together they do not fit in the cache.
        self.prompts = ["ab"[n % 2] * (7 * n) + str(n) * 30 for n in range(30)]
        sampling = Sampling(max_tokens=12, ignore_end=True)
        self.texts = {
            prompt: model.tokenizer.decode(model.generate(prompt.encode(), sampling))
            for prompt in self.prompts
        }

    async def run(self, count):
        work = iter(range(count))

        async def client():
            async with aiohttp.ClientSession(self.url) as session:
                for _ in work:
                    self.outcomes[await self.ask(session, self.random.choice(KINDS))] += 1

        await asyncio.gather(*(client() for _ in range(CLIENTS)))

    async def ask(self, session, kind):
        prompt = self.random.choice(self.prompts)
        body = {"prompt": prompt, "max_tokens": 12, "temperature": 0, "ignore_eos": True}
        body |= {
            "stream": {"stream": True},
            "leave": {"stream": True, "max_tokens": None},
            "vanish": {"max_tokens": None},
            "malformed": {"prompt": {}},
            "too long": {"prompt": "x" * 400},
        }.get(kind, {})
        try:
            async with (
                asyncio.timeout(self.random.random() / 50 if kind == "vanish" else None),
                session.post("/v1/completions", json=body) as answer,
            ):
                return await self.check(answer, kind, self.texts[prompt])
        except TimeoutError:
            assert kind == "vanish"
            return kind

    async def check(self, answer, kind, expected):
        if answer.status == 503:
            assert "queue is full" in (await answer.json())["error"]["message"]
            await asyncio.sleep(0.05)
            return "overload"
        assert answer.status == (400 if kind in ("malformed", "too long") else 200)
        if kind == "whole":
            assert (await answer.json())["choices"][0]["text"] == expected
        elif kind == "stream":
            *events, done, _ = (await answer.text()).split("\n\n")
            assert done == "data: [DONE]"
            assert "".join(json.loads(x[5:])["choices"][0]["text"] for x in events) == expected
        elif kind == "leave":
            await answer.content.readline()
            answer.close()
        return kind


def test_soak(chat, request):
    count = 10_000 if request.config.getoption("--full") else 1_000
    flags = "--max-sequences=4", "--max-queue=8", "--cache-tokens=1024", "--threads=1"
    with serving(chat, *flags) as server:
        load, sizes = Load(server.url, Generator(chat)), []
        for share in 0.3, 0.7:
            asyncio.run(load.run(round(count * share)))
            wait_until(
                lambda: server.metric("corbel_running") + server.metric("corbel_queue_length") == 0
            )
            assert server.metric("corbel_cache_used_pages") == 0
            sizes.append(server.metric("process_resident_memory_bytes"))
        print(dict(load.outcomes), sizes)
        assert load.outcomes.total() == count
        assert set(load.outcomes) == {*KINDS, "overload"}
        assert sizes[1] - sizes[0] < 4 << 20
        assert server.log.read_text().count("\n") == 1
