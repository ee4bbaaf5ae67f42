"""Run a text classifier from the Hugging Face hub, or from a folder, on this machine."""

import errno
import hashlib
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd

FILES = ["*.json", "*.model", "*.safetensors", "*.txt"]  # never a pickle
MOST_TOKENS = 256
BATCH_TOKENS = 2048
PATIENCE = 15  # seconds, for the hub's first answer
UNWRITABLE = errno.EACCES, errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.ENOTDIR
_RUNNING = Lock()  # a loaded network is shared, and is altered while it runs


@dataclass(frozen=True)
class Classifier:
    model: str
    revision: str | None = None
    device: str | None = None

    @cached_property
    def folder(self) -> Path:
        """Where the model is, once downloaded. Without the hub, an earlier download serves."""
        if find_spec("transformers") is None:
            raise ImportError('labelling text needs the extra: pip install ".[text]"')
        if Path(self.model).is_dir():
            return Path(self.model)
        return _downloaded(self.model, self.revision)

    @cached_property
    def version(self) -> str:
        """What tells these weights from others of the same name: a commit, or a folder's hash."""
        if self.folder != Path(self.model):
            return self.folder.name  # the hub's cache names each folder by its commit
        digest = hashlib.sha256()
        for path in sorted(path for pattern in FILES for path in self.folder.glob(pattern)):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    @property
    def precision(self) -> str:
        """Half precision more than doubles the speed where the processor has it, and only there."""
        import torch

        return "bfloat16" if torch.cpu.get_capabilities().get("avx512_bf16") else "float32"

    def __call__(
        self, texts: Sequence[str], claims: Sequence[str] | None = None
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """For each text, or each text with its claim: each class's log-probability, and features.

        The features are the tokens' mean state three quarters of the way up the network. Higher
        layers keep little but the answer.
        """
        import torch

        tokenizer, network = _load(self.folder, self.version, self.precision, self.device)
        classes = [name.lower() for _, name in sorted(network.config.id2label.items())]
        log_probabilities = np.empty((len(texts), len(classes)))
        features = np.empty((len(texts), network.config.hidden_size), np.float32)
        with _RUNNING, torch.inference_mode():
            for rows, tokens in _batches(tokenizer, texts, claims):
                with _trimmed_positions(network, tokens.input_ids.shape[1]):
                    output = network(**tokens.to(network.device), output_hidden_states=True)
                log_probabilities[rows] = output.logits.float().log_softmax(1).cpu().numpy()
                layers = output.get("hidden_states") or output.encoder_hidden_states
                states = layers[3 * (len(layers) - 1) // 4]
                features[rows] = _mean(states, tokens.attention_mask)
        return pd.DataFrame(log_probabilities, columns=classes), features

    def states(self, texts: Sequence[str], claims: Sequence[str], layers: int) -> np.ndarray:
        """After a DeBERTa's first `layers`: the mean state of the claim's tokens, then of all."""
        import torch

        tokenizer, network = _load(self.folder, self.version, self.precision, self.device)
        features = np.empty((len(texts), 2 * network.config.hidden_size), np.float32)
        with _RUNNING, torch.inference_mode(), _first_layers(network, layers):
            for rows, tokens in _batches(tokenizer, texts, claims):
                with _trimmed_positions(network, tokens.input_ids.shape[1]):
                    states = network.base_model(**tokens.to(network.device)).last_hidden_state
                is_separator = (tokens.input_ids == tokenizer.sep_token_id).int()
                in_claim = is_separator.cumsum(1) - is_separator == 1
                means = [_mean(states, mask) for mask in (in_claim, tokens.attention_mask)]
                features[rows] = np.hstack(means)
        return features


def _downloaded(model: str, revision: str | None) -> Path:
    from huggingface_hub import model_info, snapshot_download

    # The hub's client and its HTTP library have errors of their own, hence the bare Exceptions.
    unreachable = None
    try:  # snapshot_download's own first request has no time limit
        model_info(model, revision=revision, timeout=PATIENCE)
    except Exception as error:
        unreachable = error
    wanted: dict[str, Any] = {"allow_patterns": FILES, "ignore_patterns": "*/*"}
    try:
        offline = unreachable is not None
        return Path(snapshot_download(model, revision=revision, local_files_only=offline, **wanted))
    except Exception as error:
        if isinstance(error, OSError) and error.errno in UNWRITABLE:
            raise OSError(
                f"cannot save the model {model!r}: {error}. Set HF_HOME to a folder that you can "
                "write to, with room for it."
            ) from None
        reason = str(unreachable or error).partition("\n")[0]
        raise ConnectionError(
            f"cannot get the model {model!r}. Check its name and that the Hugging Face hub is in "
            f"reach, or download it elsewhere and give its folder as the model. ({reason})"
        ) from None


def _mean(states: Any, mask: Any) -> np.ndarray:
    """Of texts × tokens × width, over the tokens that `mask` marks."""
    return ((states.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)).cpu().numpy()


@lru_cache(maxsize=2)
def _load(folder: Path, version: str, precision: str, device: str | None) -> tuple[Any, Any]:
    """`version` is here for the cache, so that new weights in an old folder are loaded anew."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    from unigo.models.devices import pick_device

    with redirect_stderr(io.StringIO()):  # its progress bar, which Jupyter paints as an error
        network = AutoModelForSequenceClassification.from_pretrained(
            folder, dtype=precision, use_safetensors=True
        )
    return AutoTokenizer.from_pretrained(folder), network.to(pick_device(device)).eval()


def _batches(
    tokenizer: Any, texts: Sequence[str], claims: Sequence[str] | None
) -> Iterator[tuple[list[int], Any]]:
    """Row numbers and their tokens, longest first: rows of like length waste least on padding."""
    if not len(texts):
        return
    tokens = tokenizer(
        list(texts),
        claims,
        truncation="only_first",
        max_length=MOST_TOKENS,
        split_special_tokens=True,  # "</s>" in a post is text
    )
    lengths = [len(each) for each in tokens.input_ids]
    order = sorted(range(len(lengths)), key=lambda row: -lengths[row])
    first = 0
    while first < len(order):
        rows = order[first : first + BATCH_TOKENS // lengths[order[first]]]
        batch = {name: [values[row] for row in rows] for name, values in tokens.items()}
        yield rows, tokenizer.pad(batch, return_tensors="pt")
        first += len(rows)


@contextmanager
def _first_layers(network: Any, count: int) -> Iterator[None]:
    encoder = network.base_model.encoder
    layers = encoder.layer
    encoder.layer = layers[:count]
    try:
        yield
    finally:
        encoder.layer = layers


@contextmanager
def _trimmed_positions(network: Any, length: int) -> Iterator[None]:
    """Trim DeBERTa's relative position embeddings to the distances within `length` tokens.

    It scores each token against all 512 distances and then picks those that occur. Leaving out the
    rest changes no result, and saves a third of the time on short posts.
    """
    if network.config.model_type != "deberta-v2" or not network.config.relative_attention:
        yield
        return
    encoder = network.base_model.encoder
    distances = encoder.get_rel_embedding()
    middle = len(distances) // 2

    def set_span(span: int) -> None:
        encoder.get_rel_embedding = lambda: distances[middle - span : middle + span]
        for layer in encoder.layer:
            layer.attention.self.pos_ebd_size = span

    set_span(min(length, middle))
    try:
        yield
    finally:
        set_span(middle)


def as_words(text: str) -> str:
    """Drop mentions and links, and turn #BuildTheTram into Build The Tram."""
    breaks = r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z])|_"
    text = re.sub(r"@\w+|https?://\S+", "", text)
    return re.sub(r"#(\w+)", lambda tag: re.sub(breaks, " ", tag[1]), text).strip()
