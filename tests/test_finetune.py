"""The fine-tuning example, on a tiny random model in the published layout."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

example = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "finetune.py"))
WORDS = "the cat sat on a café mat".split()
TEXT = (" ".join(WORDS) + "\n") * 9
CONFIG = {"model_type": "gpt2", "vocab_size": 8, "eos_token_id": 7, "layer_norm_epsilon": 1e-5}
CONFIG |= {"n_embd": 16, "n_head": 2, "n_layer": 1, "n_positions": 8}
CONFIG |= {"attn_pdrop": 0.1, "embd_pdrop": 0.1, "resid_pdrop": 0.1}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vocabulary = {word: k for k, word in enumerate([*WORDS, "?"])}
    model = {"type": "WordLevel", "vocab": vocabulary, "unk_token": "?"}
    tokenizer = {"version": "1.0", "model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}}
    Path("tokenizer.json").write_text(json.dumps({**tokenizer, "added_tokens": []}))
    Path("config.json").write_text(json.dumps(CONFIG))
    rng, weights = np.random.default_rng(0), {}
    for name, p in example["GPT2"](CONFIG).named_parameters():
        shape = p.shape[::-1] if example["is_transposed"](name) else p.shape
        weights[f"transformer.{name}"] = rng.normal("ln_" in name, 0.1, shape).astype("f4")
    safetensors.numpy.save_file(weights, "model.safetensors")


def main(arguments):
    example["main"](f"--model . --context 8 --tokens 9 {arguments}".split())


def test_it_learns_saves_and_generates_again(capsys):
    Path("text").write_text(TEXT, "utf-8")
    main("text --steps 120 --lr 0.03 --batch 4 --prompt sat")
    out, err = capsys.readouterr()
    first, last = map(float, re.findall(r"[\d.]+(?= at )", out))
    assert first > 1 and last < 0.1 and "120/120" in err
    assert out.endswith("sat on a café mat the cat sat on a\n")
    main("--model finetuned --prompt mat")
    assert capsys.readouterr().out == "mat the cat sat on a café mat the cat\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_marks_and_line_ends_change_nothing(encoding, end):
    Path("text").write_bytes(TEXT.replace("\n", end).encode(encoding))
    assert example["read_text"]("text") == TEXT


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (b"the cat", "too short: it has 2 tokens"),
        (b"PK\x03\x04", "is not text"),
        (b"%PDF-1.4", "is not text"),
        (TEXT.encode("cp1252"), "line 1 has the byte 0xe9.*--encoding cp1252"),
    ],
)
def test_a_useless_file_gets_a_message(contents, message):
    Path("text").write_bytes(contents)
    with pytest.raises(SystemExit, match=message):
        main("text")
    assert not Path("finetuned").exists()
