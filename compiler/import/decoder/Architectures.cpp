// Llama and its relatives, and GPT-2, under the names that transformers gives their parts.

#include "compiler/import/decoder/Architectures.h"

#include "compiler/import/Error.h"
#include "compiler/import/decoder/Rotary.h"
#include "compiler/import/operators/Activations.h"
#include "compiler/import/operators/Attention.h"
#include "compiler/import/operators/Normalizations.h"

using namespace llvm;

namespace corbel::importer {
namespace {

constexpr const char *onnxRoute =
    "export the model to ONNX with its cache, as `optimum-cli export onnx --task "
    "text-generation-with-past` does, and compile that";

/// A part of the checkpoint. What is built from it is a node of its name.
class Module {
public:
  Module(const Ingredients &model, std::string path) : model(&model), path(std::move(path)) {}

  Module operator[](const Twine &name) const {
    return {*model, (path + (path.empty() ? "" : ".") + name).str()};
  }

  /// Activations are f32, and matrices stay as they are stored.
  Tensor weight(IntegersRef shape) const { return parameter("weight", shape); }

  Tensor linear(Tensor x, int64_t columns) const {
    return multiply(x, weight({columns, x.size(-1).offset()}).transpose({1, 0}));
  }
  /// GPT-2's matrices are stored the other way round.
  Tensor conv1D(Tensor x, int64_t columns) const {
    return multiply(x, weight({x.size(-1).offset(), columns}));
  }
  Tensor multiply(Tensor x, Tensor matrix) const {
    return addBias(enter().make<graph::MatMulOp>(x, matrix));
  }

  Tensor norm(Tensor x, double epsilon, bool centered) const {
    Tensor scale = weight(x.size(-1).offset()).widen();
    return addBias(normalize(x, x.rank() - 1, epsilon, centered) * scale);
  }

  Builder &enter() const {
    Builder &builder = model->tokens.builder();
    builder.location = mlir::NameLoc::get(builder.getStringAttr(path));
    return builder;
  }

private:
  Tensor parameter(StringRef name, IntegersRef shape) const {
    return model->checkpoint.get(enter(), (*this)[name].path, shape);
  }
  Tensor addBias(Tensor x) const {
    bool hasBias = model->checkpoint.has((*this)["bias"].path);
    return hasBias ? x + parameter("bias", x.size(-1).offset()).widen() : x;
  }

  const Ingredients *model;
  std::string path;
};

/// A checkpoint of the model without its head lacks the prefix.
Module bodyOf(const Ingredients &model, const std::string &prefix, const std::string &embedding) {
  return {model, model.checkpoint.has(embedding + ".weight") ? "" : prefix};
}

Tensor logitsOf(const Ingredients &model, Tensor x, Tensor embedding, bool isTiedByDefault) {
  Module head(model, "lm_head");
  return model.config.flag("tie_word_embeddings", isTiedByDefault)
             ? head.multiply(x, embedding.transpose({1, 0}))
             : head.linear(x, embedding.size(0).offset());
}

Tensor activate(StringRef name, Tensor x) {
  if (name == "silu" || name == "swish")
    return x * sigmoid(x);
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast")
    return fastGelu(x);
  check(name == "gelu" || name == "relu", "the activation {0} is not supported; {1}", quote(name),
        onnxRoute);
  return name == "gelu" ? gelu(x) : maximum(x, 0);
}

/// 0 for a layer that sees all earlier tokens.
int64_t windowOf(const Config &config, int64_t layer) {
  constexpr int64_t usualWindow = 4096, usualFullLayers = 28;
  StringRef type = config.text("model_type");
  int64_t window =
      config.size("sliding_window", config.mentions("sliding_window") ? 0 : usualWindow);
  if (type == "mistral")
    return window;
  if (type == "llama" || !config.flag("use_sliding_window", false))
    return 0;
  const json::Value *given = config.find("layer_types");
  const json::Array *kinds = given ? given->getAsArray() : nullptr;
  bool slides = kinds && layer < std::ssize(*kinds)
                    ? (*kinds)[layer] == "sliding_attention"
                    : double(layer) >= config.real("max_window_layers", usualFullLayers);
  return slides ? window : 0;
}

Tensor llama(const Ingredients &model) {
  const Config &config = model.config;
  bool isQwen3 = config.text("model_type") == "qwen3";
  int64_t hidden = config.size("hidden_size"), heads = config.size("num_attention_heads");
  int64_t keyHeads = config.size("num_key_value_heads", heads);
  int64_t headSize = config.size("head_dim", isQwen3 ? 128 : hidden / heads);
  int64_t inner = config.size("intermediate_size");
  double epsilon = config.real("rms_norm_eps", 1e-6);
  auto norm = [&](const Module &module, Tensor x) {
    return module.norm(x, epsilon, /*centered=*/false);
  };
  checkCachedHeads(heads, keyHeads, headSize);

  Module body = bodyOf(model, "model", "embed_tokens");
  Tensor embedding = body["embed_tokens"].weight({config.size("vocab_size"), hidden});
  Tensor x = take(embedding, 0, model.tokens).widen();
  body["rotary_emb"].enter();
  Rotary rotate(config, headSize, model.positions, model.maxLength);

  for (int64_t number : seq(config.size("num_hidden_layers"))) {
    Module layer = body["layers"][Twine(number)], attention = layer["self_attn"],
           mlp = layer["mlp"];
    Tensor y = norm(layer["input_layernorm"], x);
    auto project = [&](const char *name, int64_t count) {
      return attention[name].linear(y, count * headSize).split(1, {count, headSize});
    };
    Tensor query = project("q_proj", heads), key = project("k_proj", keyHeads),
           value = project("v_proj", keyHeads);
    if (isQwen3) {
      query = norm(attention["q_norm"], query);
      key = norm(attention["k_norm"], key);
    }
    attention.enter();
    query = rotate(query);
    y = attendCached(query, rotate(key), value, {.window = windowOf(config, number)});
    x = x + attention["o_proj"].linear(y.merge(1, 2), hidden);

    y = norm(layer["post_attention_layernorm"], x);
    Tensor gate = activate(config.text("hidden_act", "silu"), mlp["gate_proj"].linear(y, inner));
    x = x + mlp["down_proj"].linear(gate * mlp["up_proj"].linear(y, inner), hidden);
  }
  return logitsOf(model, norm(body["norm"], x), embedding, /*isTiedByDefault=*/false);
}

Tensor gpt2(const Ingredients &model) {
  const Config &config = model.config;
  int64_t hidden = config.size("n_embd", 768), heads = config.size("n_head", 12);
  int64_t inner = config.size("n_inner", 4 * hidden), positions = config.size("n_positions", 1024);
  double epsilon = config.real("layer_norm_epsilon", 1e-5);
  auto norm = [&](const Module &module, Tensor x) {
    return module.norm(x, epsilon, /*centered=*/true);
  };
  check(model.maxLength <= positions, "--max-seq-len is {0}, and the model has only {1} positions",
        model.maxLength, positions);
  checkCachedHeads(heads, heads, hidden / heads);

  Module body = bodyOf(model, "transformer", "wte");
  Tensor embedding = body["wte"].weight({config.size("vocab_size", 50257), hidden});
  Tensor x = take(embedding, 0, model.tokens).widen();
  x = x + take(body["wpe"].weight({positions, hidden}), 0, model.positions).widen();

  for (int64_t number : seq(config.size("n_layer", 12))) {
    Module layer = body["h"][Twine(number)], attention = layer["attn"], mlp = layer["mlp"];
    Tensor all = attention["c_attn"].conv1D(norm(layer["ln_1"], x), 3 * hidden);
    auto part = [&](int64_t which) {
      return all.slice(1, which * hidden, hidden).split(1, {heads, hidden / heads});
    };
    double scale =
        config.flag("scale_attn_weights", true) ? std::sqrt(double(heads) / double(hidden)) : 1;
    if (config.flag("scale_attn_by_inverse_layer_idx", false))
      scale /= double(number + 1);
    attention.enter();
    Tensor y = attendCached(part(0), part(1), part(2), {.scale = scale});
    x = x + attention["c_proj"].conv1D(y.merge(1, 2), hidden);

    y = mlp["c_fc"].conv1D(norm(layer["ln_2"], x), inner);
    x = x +
        mlp["c_proj"].conv1D(activate(config.text("activation_function", "gelu_new"), y), hidden);
  }
  return logitsOf(model, norm(body["ln_f"], x), embedding, /*isTiedByDefault=*/true);
}

} // namespace

Architecture findArchitecture(const Config &config) {
  StringRef type = config.text("model_type");
  check(is_contained({"llama", "mistral", "qwen2", "qwen3", "gpt2"}, type),
        "the architecture {0} is not one of llama, mistral, qwen2, qwen3 and gpt2; {1}",
        quote(type), onnxRoute);
  check(!config.find("quantization_config"),
        "the checkpoint is quantised; compile the original, with --weights int4 or int8");
  return type == "gpt2" ? gpt2 : llama;
}

} // namespace corbel::importer
