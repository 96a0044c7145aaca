"""ONNX Runtime's session."""

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, cast

from corbel import _native
from corbel._compile import aim_at, compile_cached
from corbel._compiler import CompileOptions, flags_of
from corbel._errors import CompileError, Error, TensorError, quote
from corbel._model import Model, thread_count
from corbel._ort.binding import IOBinding, OrtValue, unwrap
from corbel._ort.description import ModelMetadata, NodeArg, metadata_of
from corbel._ort.options import RunOptions, SessionOptions
from corbel._ort.profile import Profile
from corbel._ort.providers import ProviderOptions, Providers, choose_device
from corbel._ort.shapes import Shapes, shapes_to_declare
from corbel._source import ModelLike, Source

Feeds: TypeAlias = Mapping[str, Any]
Run: TypeAlias = Callable[[Sequence[str] | None, Feeds, dict[str, Any] | None], list[Any]]

# ONNX Runtime's own.
IGNORED_KEYWORDS = {"disabled_optimizers", "enable_fallback", "read_config_from_model"}


class InferenceSession:
    """Compiles its model, or finds it in the cache. Other keywords are as for `compile`."""

    def __init__(
        self,
        path_or_bytes: ModelLike,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
        **kwargs: Any,
    ) -> None:
        self._source = Source(path_or_bytes)
        self._model_path = str(path_or_bytes) if isinstance(self._source.content, Path) else None
        self._options = options = sess_options or SessionOptions()
        self._threads = thread_count(kwargs.pop("threads", max(options.intra_op_num_threads, 0)))
        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        if options.optimized_model_filepath:
            warnings.warn("optimized_model_filepath is not written; Corbel caches", stacklevel=2)

        if (outline := self._source.outline) is None:
            compile_cached(self._source, [], "cpu", 1)  # Raises, and says what the file is.
            raise CompileError("the file is damaged, or is not an ONNX model")
        self._outline = outline
        # Unlike the compiler, ONNX Runtime passes over a name that no input has.
        names = {size for declared in outline["inputs"] for size in declared["shape"] or ()}
        dims = {name: size for name, size in options._dims.items() if name in names}
        given = {key: kwargs[key] for key in kwargs.keys() & CompileOptions.__annotations__.keys()}
        chosen = {key: value for key, value in given.items() if value is not None}
        if isinstance(chosen.setdefault("dims", {}), Mapping):
            chosen["dims"] = {**dims, **chosen["dims"]}
        self._compile_options = cast(CompileOptions, chosen)
        self._named_device = kwargs.pop("device", None)
        for key in sorted(kwargs.keys() - given.keys() - IGNORED_KEYWORDS):
            warnings.warn(f"the keyword {key} is unknown, and has no effect", stacklevel=2)
        self.set_providers(providers, provider_options)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feeds,
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        if run_options is None:
            try:
                return self._run(output_names or None, input_feed, None)
            except TensorError:
                pass
        return self._run_any(output_names or None, input_feed, None, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feeds = {name: unwrap(value) for name, value in input_dict_ort_values.items()}
        return list(map(OrtValue, self.run(output_names, feeds, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feeds,
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        feeds = dict(input_feed)

        def work() -> None:
            try:
                results, failure = self.run(output_names, feeds, run_options), ""
            except Error as error:
                results, failure = [], str(error)
            callback(results, user_data, failure)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        outputs = iobinding._outputs
        out = {name: memory for name, memory in outputs.items() if memory is not None}
        iobinding._results = self._run_any(list(outputs), iobinding._inputs, out, run_options)

    def get_inputs(self) -> list[NodeArg]:
        return self._describe("inputs")

    def get_outputs(self) -> list[NodeArg]:
        return self._describe("outputs")

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(map(NodeArg, self._outline["defaults"]))

    def get_modelmeta(self) -> ModelMetadata:
        return metadata_of(self._outline)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._providers

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[ProviderOptions] | None = None,
    ) -> None:
        self._device, self._providers = choose_device(
            providers, provider_options, self._named_device
        )
        self._variants: dict[object, Run] = {}
        self._model = None if self._unranked_inputs() else self._compile({})
        self._run: Run = self._runner(self._model) if self._model else self._refuse_unranked

    def disable_fallback(self) -> None:
        """A session never changes its device by itself."""

    def enable_fallback(self) -> None:
        """A session never changes its device by itself."""

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_ns if self._profile else 0

    def end_profiling(self) -> str:
        """Returns the name of the file."""
        profile, self._profile = self._profile, None
        if not profile:
            return ""
        self._variants = {}
        if self._model:
            self._run = self._model._run
        return profile.write()

    def _describe(self, role: str) -> list[NodeArg]:
        declarations = self._outline["inputs"] if role == "inputs" else self._outline["outputs"]
        if not self._model:
            return list(map(NodeArg, declarations))
        by_name = {declared["name"]: declared for declared in declarations}
        return [
            NodeArg(by_name.get(port.name, {"name": port.name, "type": "", "shape": None}), port)
            for port in getattr(self._model, role)
        ]

    def _unranked_inputs(self) -> list[str]:
        given = self._compile_options.get("shapes", {})
        return [
            declared["name"]
            for declared in self._outline["inputs"]
            if declared["shape"] is None
            and declared["type"].startswith("tensor")
            and declared["name"] not in given
        ]

    def _refuse_unranked(self, names: object, feeds: object, out: object) -> list[Any]:
        inputs = ", ".join(f"input {quote(name)}" for name in self._unranked_inputs())
        raise TensorError(f"expected a tensor for {inputs}")

    def _compile(self, shapes: Shapes) -> Model:
        options = self._compile_options.copy()
        options["shapes"] = {**shapes, **options.get("shapes", {})}
        flags = flags_of(aim_at(self._device, options))
        return compile_cached(self._source, flags, self._device, self._threads)

    def _runner(self, model: Model) -> Run:
        if not self._profile:
            return model._run
        return _native.Runner(model._artifact, model._codec, self._threads, self._profile.runs).run

    def _run_any(
        self,
        names: Sequence[str] | None,
        feeds: Feeds,
        out: dict[str, Any] | None,
        options: RunOptions | None,
    ) -> list[Any]:
        """Also takes inputs for which the model must be compiled again."""
        if options is not None and options.terminate:
            raise Error("the run was not started, since `terminate` is set")
        names = [names] if isinstance(names, str) else names
        try:
            return self._run(names, feeds, out)
        except TensorError as error:
            refusal = error
        shapes = shapes_to_declare(self._outline, feeds) if isinstance(feeds, Mapping) else {}
        if not shapes or not shapes.keys() >= set(self._unranked_inputs()):
            raise refusal
        try:
            key = tuple(shapes.items())
            if key not in self._variants:
                self._variants[key] = self._runner(self._compile(shapes))
            return self._variants[key](names, feeds, out)
        except (CompileError, TensorError):
            # Sizes that had to agree after all are best explained by their name.
            if self._model and shapes.keys() <= {port.name for port in self._model.inputs}:
                raise refusal from None
            raise
