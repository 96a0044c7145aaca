// The passes that make a model into a step of training, in the order in which they run. Their
// errors are the user's. Step.h describes the function that they build.

include "mlir/Pass/PassBase.td"

defvar seedOption = Option<"seed", "seed", "uint64_t", "0", "As for --seed">;

def WholeSequences : Pass<"whole-sequences", "::mlir::ModuleOp"> {
  let summary = "Makes a decoder a model of whole sequences, with causal attention and no cache";
}

def AddAdapters : Pass<"add-adapters", "::mlir::ModuleOp"> {
  let summary = "Adds a trained product of low rank beside each chosen one: LoRA";
  let description = [{
    `x W` becomes `x W + alpha / rank × x Aᵀ Bᵀ`. A starts uniform within ±1 / sqrt(depth), and B as
    zeros. It runs before simplify, which would merge products and fold scales into W.
  }];
  let options = [
    ListOption<"patterns", "patterns", "std::string", "As for --lora">,
    Option<"rank", "rank", "int64_t", "8", "As for --lora-rank">,
    Option<"alpha", "alpha", "double", "8", "As for --lora-alpha">,
    seedOption
  ];
}

def AddObjective : Pass<"add-objective", "::mlir::ModuleOp"> {
  let summary = "Replaces the model's outputs by a loss";
  let options = [Option<"loss", "loss", "std::string", [{"cross_entropy"}], "As for --loss">];
}

def Differentiate : Pass<"differentiate", "::mlir::ModuleOp"> {
  let summary = "Adds the gradient of the first result for each trained argument, in reverse mode";
  let description = [{
    It runs after simplify and sink-views, so norms and attention are whole and images have their
    channels last. The gradients are built from the same primitives, so every target runs them with
    the kernels that it has. Gradients.h has the rules.
  }];
}

def AddOptimizer : Pass<"add-optimizer", "::mlir::ModuleOp"> {
  let summary = "Replaces the gradients by new parameters and optimiser state";
  let description = [{
    The formulas are PyTorch's. The host checks that the loss and the gradients are finite before
    any state is written. Random numbers come to depend on the seed and the step's number alone, so
    a run that resumes draws the same.
  }];
  let options = [
    Option<"optimizer", "optimizer", "std::string", [{"adam"}], "As for --optimizer">,
    Option<"momentum", "momentum", "double", "0", "As for --momentum">,
    Option<"beta1", "beta1", "double", "0.9", "As for --beta1">,
    Option<"beta2", "beta2", "double", "0.999", "As for --beta2">,
    Option<"epsilon", "epsilon", "double", "1e-8", "As for --epsilon">,
    Option<"weightDecay", "weight-decay", "double", "0", "As for --weight-decay">,
    Option<"clipNorm", "clip-norm", "double", "0", "As for --clip-norm; 0 does not clip">,
    seedOption
  ];
}
