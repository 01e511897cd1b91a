"""Fine-tunes a GPT-2 model on a text file, saves it, and generates text.

pip install ".[finetune]"
python examples/finetune.py book.txt --prompt "Once upon a time"
python examples/finetune.py --model finetuned --prompt "Once upon a time"
"""

import argparse
import codecs
import json
import re
import sys
import unicodedata
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer
from tqdm import trange

import autograd as ag
from autograd import nn, optim


class Block(nn.Module):
    def __init__(self, config):
        width, eps = config["n_embd"], config["layer_norm_epsilon"]
        inner, self.heads = config.get("n_inner") or 4 * width, config["n_head"]
        self.ln_1, self.ln_2 = nn.LayerNorm(width, eps), nn.LayerNorm(width, eps)
        self.attn = {"c_attn": nn.Linear(width, 3 * width), "c_proj": nn.Linear(width, width)}
        self.mlp = {"c_fc": nn.Linear(width, inner), "c_proj": nn.Linear(inner, width)}
        self.attn_drop = nn.Dropout(config["attn_pdrop"])
        self.drop = nn.Dropout(config["resid_pdrop"])

    def forward(self, x):
        qkv = self.attn["c_attn"](self.ln_1(x)).reshape(*x.shape[:2], 3, self.heads, -1)
        query, key, value = qkv.transpose(2, 0, 3, 1, 4)
        mixed = nn.attention(query, key, value, causal=True, dropout=self.attn_drop)
        x = x + self.drop(self.attn["c_proj"](mixed.swapaxes(1, 2).reshape(x.shape)))
        hidden = nn.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate=True)
        return x + self.drop(self.mlp["c_proj"](hidden))


class GPT2(nn.Module):
    """Its attributes have the names that the published weights have."""

    def __init__(self, config):
        self.wte = nn.Embedding(config["vocab_size"], config["n_embd"])
        self.wpe = nn.Embedding(config["n_positions"], config["n_embd"])
        self.drop = nn.Dropout(config["embd_pdrop"])
        self.h = [Block(config) for _ in range(config["n_layer"])]
        self.ln_f = nn.LayerNorm(config["n_embd"], config["layer_norm_epsilon"])

    def forward(self, ids, last_only=False):
        x = self.drop(self.wte(ids) + self.wpe(np.arange(ids.shape[1])))
        for block in self.h:
            x = block(x)
        return nn.linear(self.ln_f(x[:, -1] if last_only else x), self.wte.weight)

    def loss(self, ids, targets):
        return nn.cross_entropy(self(ids), targets)


def is_transposed(name):
    """GPT-2 was published with its matrices as (inputs, outputs)."""
    return name.endswith(("c_attn.weight", "c_proj.weight", "c_fc.weight"))


def fetch(source, name):
    """A file of a model, from a folder or from Hugging Face."""
    if Path(source).is_dir():
        return Path(source, name)
    try:
        return Path(hf_hub_download(source, name))
    except Exception as error:  # which ones it raises depends on its HTTP library
        raise ValueError(
            f"{source} is no folder, and its {name} could not be fetched from Hugging Face: {error}"
        ) from None


def load_model(source):
    config = json.loads(fetch(source, "config.json").read_text("utf-8"))
    usual = {"activation_function": "gelu_new", "tie_word_embeddings": True}
    usual |= {"scale_attn_weights": True, "scale_attn_by_inverse_layer_idx": False}
    if config.get("model_type") != "gpt2" or any(config.get(k, v) != v for k, v in usual.items()):
        raise ValueError(f"{source} is not a plain GPT-2 model: try distilbert/distilgpt2")
    model, path = GPT2(config), fetch(source, "model.safetensors")
    with safe_open(path, "numpy") as file:
        if (file.metadata() or {}).get("format") == "autograd":
            return model.load(path), config
        prefix = "transformer." if "transformer.wte.weight" in file.keys() else ""
        for name, weight in model.named_parameters():
            array = file.get_tensor(prefix + name)
            weight.assign(np.ascontiguousarray(array.T) if is_transposed(name) else array)
    return model, config


def read_text(path, encoding=None):
    """The file's text, with no byte-order mark and with plain line ends."""
    data = Path(path).read_bytes()
    if encoding is None:
        encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else None
        encoding = "utf-32" if data[:4] in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE) else encoding
    encoding = encoding or "utf-8"
    remedy = "Give a plain text file, or name its encoding, such as --encoding cp1252 or utf-16-le."
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line, byte = data.count(b"\n", 0, error.start) + 1, data[error.start]
        raise ValueError(
            f"{path} is not text in {encoding}: line {line} has the byte {byte:#04x}. {remedy}"
        ) from None
    except LookupError:
        raise ValueError(f"there is no encoding called {encoding}. {remedy}") from None
    # Files that were joined have a mark at each start, and DOS ended its files with Ctrl-Z.
    text = re.sub(r"\r*\n|\r", "\n", text.replace("\ufeff", "").removesuffix("\x1a"))
    if found := re.search(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]|\A(%PDF-|\{\\rtf)", text):
        line = text.count("\n", 0, found.start()) + 1
        raise ValueError(f"{path} is not text: line {line} has {found[0]!r}. {remedy}")
    if not text.strip():
        raise ValueError(f"{path} is empty: give a file with some text to learn from")
    return unicodedata.normalize("NFC", text)  # the model learnt é as one character


def training_step(model, optimiser, weights):
    gradients = ag.value_and_grad(model.loss, weights)

    def step(ids, targets):
        loss, grads = gradients(ids, targets)
        grads = optim.clip_by_global_norm(grads, 1.0)
        optimiser.step(grads)
        return loss

    return ag.jit(step)


def train(model, tokens, args, rng):
    weights = (model.h[-1] if args.last_block else model).parameters()
    optimiser = optim.AdamW(weights, lr=args.lr)
    step, losses = training_step(model.train(), optimiser, weights), []
    for k in (bar := trange(args.steps, desc="training", unit="step")):
        optimiser.lr = args.lr * (1 - k / args.steps)
        starts = rng.integers(len(tokens) - args.context, size=(args.batch, 1))
        places = starts + np.arange(args.context)
        losses.append(float(step(*[placed(tokens[places + n], args.device) for n in (0, 1)])))
        if not np.isfinite(losses[-1]):
            raise ValueError(f"the loss became {losses[-1]} at step {k + 1}: lower --lr")
        bar.set_postfix(loss=f"{losses[-1]:.3f}")
    tenth = max(len(losses) // 10, 1)
    print(f"loss: {np.mean(losses[:tenth]):.3f} at first, {np.mean(losses[-tenth:]):.3f} at last")


def placed(array, device):
    return ag.Tensor(array).to(device).data


def generate(model, ids, count, end, device, rng):
    """Samples each token from the 40 likeliest."""
    ids, context = list(ids), len(model.eval().wpe.weight)
    for _ in range(count):
        logits = model(placed([ids[-context:]], device), last_only=True).to("cpu").data[0]
        best = np.argsort(logits)[-40:]
        ids.append(int(rng.choice(best, p=nn.softmax(logits[best].astype(float) / 0.8))))
        if ids[-1] == end:
            break
    return ids


def run(args):
    text = None if args.text is None else read_text(args.text, args.encoding)
    vocabulary = fetch(args.model, "tokenizer.json").read_text("utf-8")
    tokenizer = Tokenizer.from_str(vocabulary).compile()
    tokens = None if text is None else np.array(tokenizer.encode(text, truncation=None).ids)
    if tokens is not None and len(tokens) <= args.context:
        raise ValueError(
            f"{args.text} is too short: it has {len(tokens)} tokens, and training needs more than "
            f"{args.context}. Give a longer text, or a smaller --context."
        )
    np.random.seed(args.seed)  # for dropout
    rng = np.random.default_rng(args.seed)
    model, config = load_model(args.model)
    model.to(args.device)
    if tokens is not None:
        if args.context > config["n_positions"]:
            raise ValueError(f"--context can be at most {config['n_positions']} for this model")
        args.out.mkdir(parents=True, exist_ok=True)  # to fail now, and not after the training
        train(model, tokens, args, rng)
        model.save(args.out / "model.safetensors")
        (args.out / "config.json").write_text(json.dumps(config, indent=2), "utf-8")
        (args.out / "tokenizer.json").write_text(vocabulary, "utf-8")
        print(f"saved to {args.out}; use it again with --model {args.out}\n")
    end = config["eos_token_id"]
    start = tokenizer.encode(args.prompt).ids or ([end] if tokens is None else tokens[:8].tolist())
    print(tokenizer.decode(generate(model, start, args.tokens, end, args.device, rng)))


def positive(text):
    if int(text) < 1:
        raise ValueError
    return int(text)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("text", nargs="?", type=Path, help="the file to learn from; without one it only generates")
    add("--model", default="distilbert/distilgpt2", help="a name on Hugging Face, or a folder")
    add("--out", type=Path, default=Path("finetuned"), help="the folder to save in (%(default)s)")
    add("--encoding", help="the file's, if it is not UTF-8 and has no byte-order mark")
    add("--steps", type=positive, default=100, help="(%(default)s)")
    add("--batch", type=positive, default=2, help="passages in a step (%(default)s)")
    add("--context", type=positive, default=128, help="tokens in a passage (%(default)s)")
    add("--lr", type=float, default=1e-4, help="the first learning rate (%(default)s)")
    add("--last-block", action="store_true", help="train only the last block, which is faster")
    add("--prompt", default="", help="how the generated text starts; by default, as the file does")
    add("--tokens", type=positive, default=60, help="how many to generate (%(default)s)")
    add("--device", default="cpu", help="cpu, cuda or cuda:N")
    add("--seed", type=int, default=0)
    args = parser.parse_args(argv)
    if args.text is None and not args.prompt:
        parser.error("give a text file to learn from, or a --prompt to continue")
    sys.stdout.reconfigure(errors="replace")  # not every console has every character
    try:
        run(args)
    except (ValueError, OSError, ImportError, SafetensorError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
