"""Prints transformers' greedy tokens for each folder: COUNT PROMPT FOLDER... It needs PyTorch."""

import json
import sys

import torch
import transformers

count, prompt, *folders = sys.argv[1:]
prompt = torch.tensor([json.loads(prompt)])
answers = {}
for folder in folders:
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    model.generation_config = transformers.GenerationConfig(
        do_sample=False, max_new_tokens=int(count)
    )
    tokens = model.generate(
        prompt, attention_mask=torch.ones_like(prompt), eos_token_id=-1, pad_token_id=0
    )
    answers[folder] = tokens[0, prompt.shape[1] :].tolist()
print(json.dumps(answers))
