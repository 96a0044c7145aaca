"""Finds a node whose inputs agree with the reference and whose result does not.

Making every tensor an output would undo the fusion that may be at fault. So the graph is cut at one
node at a time, as in `git bisect`.
"""

from collections.abc import Callable, Iterable, Iterator

import onnx


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    """Those of its bodies too, which may read the main graph's tensors."""
    yield from node.input
    for attribute in node.attribute:
        for body in (attribute.g, *attribute.graphs):
            yield from (output.name for output in body.output)
            for inner in body.node:
                yield from names_read(inner)


class Graph:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes = graph.node
        self.producers = {name: node for node in graph.node for name in node.output if name}

    def sources(self, name: str) -> list[str]:
        """The computed tensors that a tensor's node reads."""
        read = dict.fromkeys(names_read(self.producers[name]))
        return [each for each in read if each in self.producers]

    def history(self, name: str) -> list[str]:
        """The tensor, after all that it depends on. A file need not be sorted."""
        order: dict[str, None] = {}
        seen, stack = {name}, [(name, iter(self.sources(name)))]
        while stack:
            source = next((each for each in stack[-1][1] if each not in seen), None)
            if source is None:
                order[stack.pop()[0]] = None
            else:
                seen.add(source)
                stack.append((source, iter(self.sources(source))))
        return list(order)

    def nodes_for(self, names: Iterable[str]) -> list[onnx.NodeProto]:
        needed = {each for name in names if name in self.producers for each in self.history(name)}
        return [node for node in self.nodes if not needed.isdisjoint(node.output)]

    def first_divergence(self, wrong: str, agrees: Callable[[str], bool]) -> str:
        cleared: set[str] = set()
        while True:
            if suspects := [name for name in self.history(wrong)[:-1] if name not in cleared]:
                middle = suspects[len(suspects) // 2]
                if agrees(middle):
                    cleared.update(self.history(middle))
                else:
                    wrong = middle
                continue
            # A tensor that agrees may have lost a fault before it, as a ReLU can.
            earlier = next((name for name in self.sources(wrong) if not agrees(name)), None)
            if earlier is None:
                return wrong
            wrong, cleared = earlier, set()
