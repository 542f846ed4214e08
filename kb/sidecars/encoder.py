"""A sentence-transformers model in ONNX form, from Hugging Face or from a folder."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

WEIGHTS = ["onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"]
TOKENS = 256


class Encoder:
    def __init__(self, name: str) -> None:
        tokenizer = Tokenizer.from_file(_find(name, ["tokenizer.json"]))
        tokenizer.padding, tokenizer.truncation = None, Truncation(TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        self.tokenizer = tokenizer.compile()
        self.session = onnxruntime.InferenceSession(_find(name, WEIGHTS), options, ["CPUExecutionProvider"])
        self.inputs = [each.name for each in self.session.get_inputs()]
        self.pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))

    def many(self, texts: list[str]) -> list[bytes]:
        return [vector.tobytes() for vector in self.pool.map(self.one, texts)]

    def one(self, text: str) -> np.ndarray:
        """Never in a batch: a quantised model's result would depend on the other texts in it."""
        ids = np.array([self.tokenizer.encode(text).ids], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = self.session.run(None, {name: given[name] for name in self.inputs})[0][0].mean(axis=0)
        return np.asarray(vector / np.linalg.norm(vector), dtype="<f4")


def _find(name: str, files: list[str]) -> str:
    """The first of these that the model has. What has been downloaded is used without asking the network."""
    if (folder := Path(name).expanduser()).is_absolute():
        return str(next((folder / file for file in files if (folder / file).is_file()), folder / files[0]))
    # A model in a folder does without this library, which is slow to load.
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    for file in files:
        if isinstance(cached := try_to_load_from_cache(name, file), str):
            return cached
    # A download would go on retrying for minutes where the hub is out of reach.
    get_hf_file_metadata(hf_hub_url(name, "tokenizer.json"), timeout=10)
    for file in files[:-1]:
        with suppress(RemoteEntryNotFoundError):
            return str(hf_hub_download(name, file))
    return str(hf_hub_download(name, files[-1]))
